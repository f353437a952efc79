"""The pages as a user meets them, in Chromium."""

import re
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from steadyplant.plants import PH, make_log
from tests.pages.helpers import Keyboard, drawn, lag, point_at, text_of, zoom
from tests.support.api import eventually, ok
from tests.support.site import Site

# Markup for the page, for the script element, for Plotly's labels and for its templates.
INPUT = "=cmd() <b>%{x}</b> &amp;"
OUTPUT = "</script><script>document.title=1</script><a href='/jobs'>y</a>"

DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def follow(tab, name):
    tab.get_by_role("link", name=name, exact=True).first.click()


def tick(tab, column, use):
    tab.get_by_role("group", name=f"Use of {column}", exact=True).get_by_label(use).check()


def stored(api, tab):
    """What the API has of the thing whose page is open."""
    return ok(api.get(f"/v1{urlsplit(tab.url).path}"))


@pytest.mark.one_set_up
def test_a_log_is_prepared_and_trained_on_with_every_name_kept_as_text(tab, service, api, tmp_path):
    log = make_log(PH, steps=4500, noise=0.02).drop("run").rename({"q3": INPUT, "pH": OUTPUT})
    log = log.with_columns(log[OUTPUT].scatter(2500, 30))
    tab.goto(service.url)
    tab.evaluate(DROP, ["<i>plant.csv", log.filter(~pl.col("time").is_between(9000, 9990)).write_csv()])

    expect(tab.locator("h1")).to_have_text("<i>plant.csv")
    dataset = stored(api, tab)
    expect(tab.locator("#notes")).to_contain_text("Samples are skipped in 1 place")
    expect(tab.locator(".signal b")).to_have_text([INPUT, OUTPUT])
    for plot, name in zip(tab.locator(".graph").all(), (INPUT, OUTPUT), strict=True):
        gap, _ = drawn(plot, "")
        assert 3600 * np.array(gap) == pytest.approx([8990, 8990, 10_000, 10_000])
        point_at(plot, 0.5)
        expect(plot.locator(".hoverlayer")).to_contain_text(name)

    expect(tab.get_by_role("button", name="Train")).to_be_disabled()
    tick(tab, OUTPUT, "Input")
    tick(tab, OUTPUT, "Output")
    tick(tab, INPUT, "Input")
    expect(tab.locator("output.chosen")).to_have_text("1 input, 1 output")
    tab.get_by_role("row", name=f"Spike in {OUTPUT}").get_by_role("button", name="Keep").click()
    expect(tab.locator("#left-out")).not_to_contain_text("Spike")
    press(tab, "Remove")
    expect(tab.locator("#left-out")).to_contain_text("Spike")

    tab.get_by_label("Marks a stretch to leave out").check()
    zoom(tab.locator(".graph").first, 0.05, 0.1)
    expect(tab.locator("#left-out")).to_contain_text("Left out")
    press(tab, "Add a condition")
    tab.get_by_label("Value", exact=True).fill("-5")
    tab.get_by_text("What you know of the plant").click()
    tab.get_by_label(f"Effect of {INPUT} on {OUTPUT}").select_option("Raises it")
    tab.get_by_label("Family").select_option("Linear")
    tab.get_by_label("Time limit").fill("1")
    tab.get_by_role("button", name="Train").dblclick(delay=100)

    expect(tab.locator("#stability strong")).to_have_text("Certified")
    model = stored(api, tab)
    assert [one["dataset_id"] for one in ok(api.get("/v1/models"))["items"]].count(dataset["id"]) == 1
    assert (model["inputs"], model["outputs"]) == ([INPUT], [OUTPUT])
    assert model["spec"]["gain_signs"] == {OUTPUT: {INPUT: "positive"}}
    period, condition = model["spec"]["leave_out"]
    assert (period["start"], period["end"]) == pytest.approx((2250, 4500), abs=100)
    assert condition == {"column": INPUT, "op": "<", "value": -5}
    with tab.expect_download() as download:
        follow(tab, "Report")
    assert download.value.suggested_filename == f"{model['name']}.html"
    download.value.save_as(report := tmp_path / "report.html")

    def shows_the_test_rows():
        expect(tab.locator(".facts")).to_contain_text(f"{OUTPUT} from {INPUT}")
        expect(tab.locator("#fit .caption b")).to_have_text([OUTPUT, INPUT])
        assert not tab.locator("main a[href='/jobs']").count()
        plot = tab.locator("#fit .graph").first
        measured, simulated = (np.array(drawn(plot, name)[1]) for name in ("Measured", "Simulated"))
        assert measured == pytest.approx(log[OUTPUT][-len(measured) :].to_numpy())
        score = model["scores"]["test"]["outputs"][OUTPUT]
        assert len(measured) == score["rows"]
        assert np.sqrt(np.mean((measured - simulated) ** 2)) == pytest.approx(score["rmse"])

    shows_the_test_rows()
    follow(tab, "Train again")
    with tab.expect_request("**/v1/models") as again:
        tab.get_by_label("Time limit").fill("0")
        press(tab, "Train")
    expect(tab.get_by_label("Time limit")).to_have_accessible_error_message(re.compile("This should be"))
    sent = again.value.post_data_json
    assert sent["leave_out"] == [{"start": period["start"], "end": period["end"]}, condition]
    assert all(sent[option] == model["spec"][option] for option in ("inputs", "outputs", "gain_signs"))

    tab.context.set_offline(True)
    tab.goto(report.as_uri())
    shows_the_test_rows()
    # Printing draws the plots that were never scrolled to, at the width of the paper.
    assert tab.locator(".graph:empty").count()
    tab.pdf()
    assert not tab.locator(".graph:empty").count()


@pytest.mark.one_set_up
def test_a_file_is_read_with_the_options_that_messages_name_and_with_no_others(tab, service, api):
    text = "time,y\n" + "\n".join(f"{k // 2},{k}" for k in range(20))
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": text.encode()}
    tab.goto(service.url)
    tab.locator("[type=file]").set_input_files(file)
    expect(tab.get_by_role("alert")).to_contain_text("“Repeated stamps")
    tab.get_by_label("Repeated stamps").select_option("Last")
    press(tab, "Upload with these options")
    expect(tab.locator("#notes")).to_contain_text("Repeated stamps: last")
    assert drawn(tab.locator(".graph"), "y")[1] == list(range(1, 20, 2))
    address = tab.url

    tab.go_back()
    expect(tab.get_by_label("Repeated stamps")).to_have_value("")
    tab.go_forward()
    follow(tab, "Time unit")
    expect(tab.get_by_label("Time unit")).to_be_focused()
    tab.get_by_label("Time unit").select_option("min")
    press(tab, "Read again")
    expect(tab.locator("h1")).to_have_text("a.csv, read again")
    assert stored(api, tab)["sample_time"] == 60

    tab.goto(address)
    follow(tab, "Delete")
    press(tab, "Delete")
    expect(tab.locator("h1")).to_have_text("Datasets")
    assert tab.goto(address).status == 404


@pytest.mark.one_set_up
def test_a_long_log_keeps_its_peak_and_zooming_brings_every_row(tab, service, api):
    y = np.sin(np.arange(30_000) / 50)
    y[15_003] = 3
    stamps = (np.datetime64("2026-03-02T06:00:00") + np.arange(len(y))).astype(str)
    dataset = api.upload(pl.DataFrame({"time": stamps} | {f"y{k}": y + k for k in range(12)}))
    tab.goto(f"{service.url}/datasets/{dataset['id']}")

    plot = tab.locator(".graph").last
    times, values = drawn(plot, "y11")
    assert len(values) < 2000
    assert (times[np.argmax(values)], max(values)) == ("2026-03-02T10:10:03.000", 14)

    zoom(plot, 0.48, 0.52)
    eventually(lambda: len(drawn(plot, "y11")[1]) < 1300)
    times, values = drawn(plot, "y11")
    assert set(np.diff(np.array(times, "datetime64[s]")).astype(int)) == {1}
    assert max(values) == 14
    first = tab.locator(".graph").first
    eventually(lambda: drawn(first, "y0")[0] == times)

    first.dblclick()
    eventually(lambda: drawn(first, "y0")[0][0] == "2026-03-02T06:00:00.000")


@pytest.mark.one_set_up
def test_the_loss_is_drawn_while_training_runs_and_the_job_can_be_cancelled(tab, service, api, dataset):
    spec = {"inputs": ["qa", "qb"], "outputs": ["h1"], "architecture": {"family": "gru", "units": [4]}}
    endless = {"dataset_id": dataset["id"], "training": {"steps": 1_000_000, "optimiser": "adam"}, **spec}
    accepted = ok(api.post("/v1/models", json=endless | {"name": "Endless"}), 202)

    def newest_loss():
        return drawn(tab.locator(".graph"), "Training")[1][-1]

    try:
        api.wait(accepted, until=["running"])
        tab.goto(f"{service.url}/models/{accepted['id']}")
        before = eventually(newest_loss)
        eventually(lambda: newest_loss() != before)

        tab.context.set_offline(True)
        expect(tab.get_by_text("The connection to the service is lost")).to_be_visible()
        tab.context.set_offline(False)
        expect(tab.get_by_text("The connection to the service is lost")).to_be_hidden()

        follow(tab, "Jobs")
        row = tab.locator("tr", has_text="Endless")
        row.get_by_role("button", name="Cancel").click()
        expect(row).to_contain_text("Cancelled")
        assert api.job(accepted)["status"] == "cancelled"
    finally:
        api.post(f"/v1/jobs/{accepted['job_id']}/cancel")


@pytest.mark.one_set_up("scaled")
def test_a_model_is_judged_verified_and_controlled_on_a_phone_by_keyboard(tab, service, api):
    model = api.finish(api.post("/v1/models/import", json=lag(inputs=[INPUT], outputs=[OUTPUT])))
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(f"{service.url}/models/{model}")
    keys = Keyboard(tab)
    keys.press("Rename")
    keys.enter("New name", "Drum/1")
    expect(tab.locator("h1")).to_have_text("Drum/1")
    keys.press("Choose the operating point and the step")
    keys.enter(f"Step of {INPUT}", "-0.25")
    expect(tab.locator("#responses")).to_contain_text("\N{MINUS SIGN}0.25")
    assert drawn(tab.locator("#responses .graph").first, "Change")[1][-1] == pytest.approx(-0.5, rel=0.05)

    keys.press("Plan the next test")
    keys.enter(f"Limits of {INPUT}, high end", "0.5")
    with tab.expect_download() as download:
        keys.press("Download as CSV")
    assert download.value.suggested_filename == "Test of Drum_1.csv"
    planned = pl.read_csv(download.value.path())[:, 1]
    assert -1 <= planned.min() < planned.max() <= 0.5
    expect(tab.locator("#plan .answer")).to_contain_text(f"moving {INPUT}")
    keys.press("Drum/1")

    keys.press("Verify")
    keys.type(f"Moves from of {INPUT}, low end", "-0.5")
    keys.type("Horizon (samples)", "40")
    keys.enter(limit := f"Safe limits of {OUTPUT}, high end", "1,5")
    expect(tab.get_by_label(limit)).to_have_accessible_error_message(re.compile("decimal point"))
    expect(tab.get_by_role("alert")).to_be_in_viewport()
    keys.enter(limit, "1.5")
    expect(tab.locator("h1")).to_have_text("Verification 1 Unsafe")
    result = stored(api, tab)
    assert result["spec"]["safe_set"] == {OUTPUT: [None, 1.5]}
    assert result["spec"]["signal"]["range"] == {INPUT: [-0.5, 1]}
    share = f"{100 * result['unsafe_scenarios'] / result['scenarios']:.0f} %"
    answer = f"{OUTPUT} passes your limit of 1.5 in {share} of scenarios, and reaches 2."
    expect(tab.locator(".answer")).to_have_text(answer)
    assert max(drawn(tab.locator(".graph"), "Worst run")[1]) == pytest.approx(result["worst_found"]["value"])
    band, bounds, limits = tab.locator(".graph").evaluate("plot => plot.data.map(trace => trace.y)")[:3]
    assert max(band) == max(result["envelope"]["high"][OUTPUT])
    assert (bounds[::3], limits[::3]) == (result["bounds"][OUTPUT], [1.5])

    keys.press("Drum/1")
    keys.press("Get PID settings")
    keys.press(f"Input for {OUTPUT}", "ArrowDown")
    keys.enter(f"Gain for {OUTPUT}", "0.5")
    expect(tab.get_by_role("alert")).to_contain_text("Give both “Gain” and “Integral time (s)”")
    keys.enter(f"Integral time (s) for {OUTPUT}", "5")
    expect(tab.locator("h1")).to_have_text("PID 1 Certified, on a model that is doubtful")
    assert stored(api, tab)["loops"][0]["gain"] == 0.5

    keys.press("Drum/1")
    keys.press("Design a controller")
    keys.enter(f"Largest move of {INPUT}", "0.2")
    keys.enter(f"Set point or zone of {OUTPUT}", "0; 0.8 at 5")
    expect(tab.locator(".caption b")).to_have_text([OUTPUT, INPUT])
    assert drawn(tab.locator(".graph").first, "Set point")[1][3:7] == [0, 0, 0.8, 0.8]
    assert drawn(tab.locator(".graph").first, "Output")[1][-1] == pytest.approx(0.8, abs=1e-3)

    keys.press("Retune")
    keys.enter("Speed", "0.2")
    expect(tab.locator("h1")).to_have_text("Controller 2")
    assert stored(api, tab)["rate_limits"] == {INPUT: 0.2}
    keys.press("Run")
    expect(tab.locator(".answer")).to_be_visible()
    keys.press("Drum/1")
    for name in ("Compare Run 2", "Compare Run 1"):
        keys.press(name, "Space")
    keys.press("Compare the ticked")
    quick, calm = (drawn(tab.locator(".graph").first, f"Run {k} of Controller {k}")[1] for k in (1, 2))
    assert quick[10] > calm[10]
    assert "different scenarios" not in tab.content()

    report = text_of(api.get(f"/v1/models/{model}/report"))
    for part in (
        " ".join(result["statement"].split()),
        "Run 2 of Controller 2",
        "Move weight",
        "PID 1",
        "Not proved",
    ):
        assert part in report
    assert "First delete: Controller Controller 1" in text_of(api.get(f"/models/{model}/delete"))


@pytest.mark.one_set_up
def test_where_tokens_are_needed_every_page_asks_for_one(tab, service, tmp_path):
    with Site(tmp_path) as site:
        token = site.run("token", "create", "reader", "--scope", "read").stdout.strip()
        site.start("api")
        site.wait_until_ready(workers=0)

        tab.goto(f"{site.url}/jobs")
        tab.get_by_label("Token").fill("sp_wrong")
        press(tab, "Sign in")
        expect(tab.get_by_role("alert")).to_have_text("This token is unknown or was revoked.")
        tab.get_by_label("Token").fill(f" {token} ")
        press(tab, "Sign in")
        expect(tab.locator("h1")).to_have_text("Jobs")
        assert token not in tab.url + tab.content() + tab.evaluate("document.cookie")

        tab.goto(site.url)
        expect(tab.locator("main")).to_contain_text("This token may only read")
        assert not tab.locator("[type=file]").count()
        press(tab, "Sign out")
        tab.goto(site.url)
        expect(tab.locator("h1")).to_have_text("Sign in")

        for path in page_paths():
            assert site.api.get(path).headers["location"].startswith("/sign-in?"), path
        for elsewhere in ("//localhost:1", "/\\localhost:1", "http://localhost:1"):
            reply = site.api.post("/sign-in", params={"next": elsewhere}, data={"token": token})
            assert reply.headers["location"] == "/"


def page_paths():
    from steadyplant_app.pages.routes import router
    from steadyplant_app.pages.routing import PageRoute

    paths = {route.path for route in router.routes if isinstance(route, PageRoute)}
    assert len(paths) > 8
    return paths - {"/sign-in", "/sign-out"}
