"""The pages as a user meets them, in Chromium."""

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from steadyplant.plants import PH, make_log
from tests.pages.helpers import drawn, lag, point_at, text_of, zoom
from tests.support.api import eventually, ok
from tests.support.site import Site

pytestmark = pytest.mark.one_set_up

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


def tick(tab, column, use):
    tab.get_by_role("group", name=f"Use of {column}", exact=True).get_by_label(use).check()


def test_from_a_dropped_log_to_a_report_with_every_name_kept_as_text(tab, service, api, tmp_path):
    log = make_log(PH, steps=4200, noise=0.02).drop("run").rename({"q3": INPUT, "pH": OUTPUT})
    tab.goto(service.url)
    tab.evaluate(DROP, ["<i>plant.csv", log.filter(~pl.col("time").is_between(9000, 9990)).write_csv()])

    expect(tab.locator("h1")).to_have_text("<i>plant.csv")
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
    tab.get_by_label("Family").select_option("linear")
    tab.get_by_label("Time limit").fill("1")
    press(tab, "Train")

    expect(tab.locator("#stability strong")).to_have_text("Certified")
    model = ok(api.get(tab.url.replace("/models", "/v1/models")))
    assert (model["inputs"], model["outputs"]) == ([INPUT], [OUTPUT])
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Report").click()
    download.value.save_as(report := tmp_path / "report.html")

    def shows_the_test_rows():
        expect(tab).to_have_title(f"{OUTPUT} from {INPUT} · {'steadyplant' if online else 'model report'}")
        expect(tab.locator("#fit .caption b")).to_have_text([OUTPUT, INPUT])
        assert not tab.locator("main a[href='/jobs']").count()
        plot = tab.locator("#fit .graph").first
        measured, simulated = (np.array(drawn(plot, name)[1]) for name in ("Measured", "Simulated"))
        assert measured == pytest.approx(log[OUTPUT][-len(measured) :].to_numpy())
        score = model["scores"]["test"]["outputs"][OUTPUT]
        assert len(measured) == score["rows"]
        assert np.sqrt(np.mean((measured - simulated) ** 2)) == pytest.approx(score["rmse"])

    for online in (True, False):
        if not online:
            tab.context.set_offline(True)
            tab.goto(report.as_uri())
        shows_the_test_rows()

    # Printing draws the plots that were never scrolled to, at the width of the paper.
    assert tab.locator(".graph:empty").count()
    tab.pdf()
    assert not tab.locator(".graph:empty").count()


def test_an_ambiguous_file_is_sent_again_with_the_option_that_settles_it(tab, service):
    text = "time,y\n" + "\n".join(f"{k // 2},{k}" for k in range(20))
    tab.goto(service.url)
    tab.locator("[type=file]").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": text.encode()}
    )
    expect(tab.get_by_role("alert")).to_contain_text("repeated")
    tab.locator(".named select[name=repeated]").select_option("last")
    press(tab, "Upload with these options")
    expect(tab.locator("h1")).to_have_text("a.csv")
    assert drawn(tab.locator(".graph"), "y")[1] == list(range(1, 20, 2))

    tab.once("dialog", lambda dialog: dialog.accept())
    address = tab.url
    press(tab, "Delete")
    expect(tab.locator("h1")).to_have_text("Datasets")
    assert tab.goto(address).status == 404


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


def test_the_loss_is_drawn_while_training_runs_and_the_job_can_be_cancelled(tab, service, api, dataset):
    spec = {"inputs": ["qa", "qb"], "outputs": ["h1"], "architecture": {"family": "gru", "units": [4]}}
    endless = {"dataset_id": dataset["id"], "training": {"steps": 1_000_000, "optimiser": "adam"}, **spec}
    accepted = ok(api.post("/v1/models", json=endless), 202)

    def newest_loss():
        return drawn(tab.locator(".graph"), "Training")[1][-1]

    try:
        api.wait(accepted, until=["running"])
        tab.goto(f"{service.url}/models/{accepted['id']}")
        before = eventually(newest_loss)
        eventually(lambda: newest_loss() != before)

        tab.get_by_role("link", name="Jobs").click()
        row = tab.locator("tr", has_text=accepted["job_id"][:8])
        row.get_by_role("button", name="Cancel").click()
        expect(row).to_contain_text("Cancelled")
        assert api.job(accepted)["status"] == "cancelled"
    finally:
        api.post(f"/v1/jobs/{accepted['job_id']}/cancel")


def test_a_model_is_verified_and_tried_in_closed_loop_from_its_page(tab, service, api):
    model = api.finish(api.post("/v1/models/import", json=lag(inputs=[INPUT], outputs=[OUTPUT])))
    tab.goto(f"{service.url}/models/{model}")
    tab.get_by_text("Verify that the outputs stay").click()
    form = tab.locator("#verifications form")
    form.get_by_label(f"High end of {OUTPUT}").fill("1.5")
    form.get_by_label("Horizon").fill("40")
    press(tab, "Verify")

    expect(tab.locator("h1")).to_have_text("Reachable set Unsafe")
    result = ok(api.get(tab.url.replace("/verifications", "/v1/verifications")))
    assert result["spec"]["safe_set"] == {OUTPUT: [None, 1.5]}
    assert max(drawn(tab.locator(".graph"), "Worst run")[1]) == pytest.approx(result["worst_found"]["value"])
    band, bounds, limits = tab.locator(".graph").evaluate("plot => plot.data.map(trace => trace.y)")[:3]
    assert max(band) == max(result["envelope"]["high"][OUTPUT])
    assert (bounds[::3], limits[::3]) == (result["bounds"][OUTPUT], [1.5])

    tab.locator(".facts a").click()
    tab.get_by_text("Design a controller").click()
    press(tab, "Design")
    tab.get_by_label(f"Set point of {OUTPUT}").fill("0.8")
    press(tab, "Run")
    expect(tab.locator(".caption b")).to_have_text([OUTPUT, INPUT])
    assert set(drawn(tab.locator(".graph").first, "Set point")[1]) == {0.8}
    assert drawn(tab.locator(".graph").first, "Output")[1][-1] == pytest.approx(0.8, abs=1e-3)

    report = text_of(api.get(f"/v1/models/{model}/report"))
    assert " ".join(result["statement"].split()) in report
    assert "Closed-loop run" in report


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
        expect(tab.locator("main")).to_contain_text("this token may only read")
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
