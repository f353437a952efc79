"""The forms have every option of their requests, so that no message names a remedy that they lack."""

import json
import re
from html import unescape

import pytest

from steadyplant.logs import ReadOptions, Selection, read_log
from steadyplant.logs.selection import selected_rows
from steadyplant.plots.chart import View
from steadyplant.plots.marks import periods_between
from steadyplant.plots.signals import log_timeline
from steadyplant_app.pages.forms import Form, hinted
from steadyplant_app.pages.rendering import templates
from tests.support.api import ok

NOT_ALWAYS_SHOWN = {
    "parent_id",
    "plant_changed",
    "use",
    "leave_out",
    "keep",
    "initial",
    "disturbances",
    "loops",
}
"""These appear once they apply: with a parent, a rule, a level, a measured disturbance or a pairing."""


@pytest.mark.one_set_up
def test_each_form_has_every_option_of_its_request(api, model):
    schemas = ok(api.get("/openapi.json"))["components"]["schemas"]
    controller = ok(api.post("/v1/controllers", json={"model_id": model["id"]}), 201)["id"]
    own, log = f"/models/{model['id']}", f"/datasets/{model['dataset_id']}"
    forms = {
        "Reading": f"{log}/read",
        "TrainingRequest": f"{log}?like={model['id']}",
        "GainsRequest": own,
        "RangeRequest": f"{own}/certify",
        "EvaluationRequest": f"{own}/evaluate",
        "ReachableSetRequest": f"{own}/verify",
        "RobustnessRequest": f"{own}/verify?kind=robustness",
        "MismatchRequest": f"{own}/verify?kind=mismatch",
        "ControllerRequest": f"{own}/design",
        "TrialRequest": f"/controllers/{controller}",
        "PidRequest": f"{own}/pid",
        "PlantTestSpec": f"{own}/test-plan",
        "RoughTestRequest": "/test-plan?inputs=u&outputs=y",
    }
    for request, address in forms.items():
        names = re.findall(r'name="(\[[^"]*)"', api.get(address).text)
        offered = {json.loads(unescape(name))[0] for name in names}
        assert set(schemas[request]["properties"]) - offered <= NOT_ALWAYS_SHOWN, request
    ok(api.delete(f"/v1/controllers/{controller}"), 204)


def test_a_remedy_in_a_note_leads_to_its_form_filled_in():
    note = "Read it with `missing_values=-200` and no `timezone` if <so>; or see `other`."
    markup = templates.from_string("{{ note | message }}").render(
        note=note, remedies={"missing_values": "/r?"}
    )
    assert unescape(markup) == (
        'Read it with <a class="option" href="/r?set=missing_values%3D-200&set=timezone%3D#missing_values">'
        "Missing values: -200 and no Time zone</a> if <so>; or see <code>other</code>."
    )
    assert "<so>" not in markup
    form = Form(ReadOptions, {"missing_values": ["0"], "timezone": "UTC"})
    form.suggest(["missing_values=-200", "timezone=", "skip_damaged=true", "repeated=last", "unknown=1"])
    assert form.values == {
        "missing_values": ["0", "-200"],
        "timezone": None,
        "skip_damaged": True,
        "repeated": "last",
    }


def test_the_default_ends_of_a_range_are_shown_so_that_typing_them_is_accepted():
    assert (hinted(-1234.56, "up"), hinted(2.3299999, "down")) == ("-1234", "2.329")


@pytest.mark.parametrize("stamp", ["{k}", "2026-03-02T06:00:{k:02}+01:00", "2026-03-02 06:{k:02}:00"])
def test_a_stretch_marked_across_runs_leaves_out_just_its_rows(stamp):
    def file(first):
        return "time,y\n" + "".join(f"{stamp.format(k=k)},{k}\n" for k in range(first, first + 20))

    log = read_log([("a.csv", file(0).encode()), ("b.csv", file(25).encode())], ReadOptions())
    x = log_timeline(log).x
    periods = periods_between(log, View(start=(x[14] + x[15]) / 2, end=x[23]))
    sent = Selection.model_validate({"leave_out": [period.model_dump(mode="json") for period in periods]})
    assert (~selected_rows(log, sent)).nonzero()[0].tolist() == list(range(15, 24))
