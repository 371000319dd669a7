"""The report in headless Chromium, opened from its file."""

import shutil
from contextlib import contextmanager

import pytest

from dygrace_ray.report.page import write_report
from dygrace_ray.storage.location import Location
from tests.report_runs import AWKWARD, awkward_run, drifting_run  # noqa: F401
from tests.runs import table

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PLACES = """nodes => Object.fromEntries(nodes.map(node => {
    const text = node.querySelector("text");
    return [text.textContent, [text.getAttribute("x"), text.getAttribute("y")]];
}))"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(autouse=True)
def few(monkeypatch):
    monkeypatch.setattr("dygrace_ray.report.sample.MOST_GRAPHS", 10)


@contextmanager
def opened(browser, run, folder, graph_ids):
    """Fails on any script error, policy violation or request."""
    file, trouble = folder / "report.html", []
    write_report(run, Location.of(file), graph_ids)
    with browser.new_page(viewport={"width": 1280, "height": 900}) as page:
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: trouble.append(request.url))
        page.goto(file.as_uri())
        yield page
    assert trouble == [file.as_uri()]


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    return page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_page_answers_the_four_questions(browser, drifting, tmp_path):
    with opened(browser, drifting, tmp_path, ["3"]) as page:
        assert page.locator("h2").all_inner_texts() == [
            "1 Can I trust this run?",
            "2 Did the data move?",
            "3 Why this graph?",
            "4 What flips graphs in general?",
        ]
        assert page.locator("#snapshots tbody tr").count() == 3
        alarms = sum(record.drift for record in drifting.records)
        assert page.locator("#ks path.alarm").count() == alarms > 0
        assert "retrained" in page.text_content("#ks")
        assert page.locator("#histograms svg").count() == 2 and page.locator("#weights svg").count() == 3
        page.select_option("#shift", index=0)
        assert "after: snapshot 1" in page.inner_text("#shift-legend")
        assert page.locator("#servers svg").count() == page.locator("#servers figure").count() > 0
        assert "NaN" not in page.inner_html("main")

        edits = table(drifting, "edits").query("graph_id == '3' and answer == 1")
        for snapshot in "210":
            own = edits[edits.snapshot == snapshot]
            assert page.inner_text("#query-title") == f"Graph 3 (class {own.graph_class.iloc[0]})"
            assert page.locator("#sentences li").count() == len(own)
            for side, op, change, sign in (
                ("query", "remove_edge", "removed", "×"),
                ("outcome", "add_edge", "added", "+"),
            ):
                assert page.locator(f"#{side} .edge.{change}").count() == sum(own.op == op)
                assert page.locator(f"#{side} .label.{change} text").all_text_contents() == [sign] * sum(
                    own.op == op
                )
            left, right = (
                page.locator(f"#{side} .node").evaluate_all(PLACES) for side in ("query", "outcome")
            )
            shared = left.keys() & right.keys()
            assert len(shared) >= 10 and all(left[node] == right[node] for node in shared)
            if snapshot != "0":
                assert f"From snapshot {int(snapshot) - 1} to {snapshot}" in page.inner_text("#change")
                page.click("#earlier")
        assert page.is_disabled("#earlier")
        page.click("#routes >> text=Retrieved")
        assert "retrieved counterfactual" in page.inner_text("#heading")
        assert fits_a_phone(page)


def test_ids_and_labels_stay_text(browser, awkward, tmp_path):
    with opened(browser, awkward, tmp_path, [*AWKWARD, "g39"]) as page:
        for index, graph_id in enumerate(AWKWARD):
            page.select_option("#graph", index=index)
            assert page.text_content("#query-title").startswith(f"Graph {graph_id} (class ")
            assert f"To leave class {graph_id}" in page.text_content("#kinds")
        assert page.evaluate("window.ran") is None
        assert page.locator("script").count() == 2 and page.locator("img, th b").count() == 0
        assert page.locator("#snapshots tbody th").first.inner_text() == "<b>first</b>"
        assert page.locator("#histograms svg").count() == 10

        page.select_option("#graph", "g39")
        assert "Showing 60 of 30" in page.inner_text("#drawing-note")
        assert page.locator("#query .head").count() == page.locator("#query .edge").count() > 0
        assert "NaN" not in page.inner_html("main")
        assert fits_a_phone(page)
