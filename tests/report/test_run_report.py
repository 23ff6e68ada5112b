import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

import gatewright
from gatewright import Proposal
from gatewright.models import Entry, Usage
from tests.support import BROKEN, COUNTER, Scripted, counter_project

MARKUP = "</pre></svg><script>document.title='run'</script><img src=x> | ``` [a](b) \x07"


@pytest.fixture
def result(project):
    def hostile(turn):
        turn.journal.append(Entry("design", Usage(900, 600, 100, 1)))
        turn.worktree.write("rtl/counter.sv", f"// {MARKUP}\n{COUNTER}".encode())
        return Proposal(MARKUP, notes=(MARKUP,))

    return gatewright.run(project(counter_project(BROKEN)), agent=Scripted(BROKEN.replace("- 1", "+ 2"), hostile))


def test_the_page_in_chromium(result):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    url = gatewright.write_report().resolve().as_uri()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        assert (page.title(), requests) == (f"Accepted: counter: run {result.run}", [url])
        assert page.locator("script, img").count() == 0
        assert page.locator(".note").first.text_content() == MARKUP
        assert page.locator("svg.wave .expected").count() == 2  # the first failure, and what the change does
        assert page.locator("svg.wave .wrong").first.is_visible()
        assert [each.split()[0] for each in page.locator("figcaption").all_inner_texts()] == ["Convergence", "Tokens"]
        heights = [page.locator(f".series.{name} rect").last.bounding_box()["height"] for name in ("output", "cached")]
        assert heights[1] / heights[0] == pytest.approx(0.6, abs=0.01)
        change = page.locator("details .added", has_text="q + 2")
        assert not change.is_visible()
        page.get_by_text("1. rejected").click()
        assert change.is_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_markdown_keeps_text_as_text(result):
    from markdown_it import MarkdownIt

    shown = MarkdownIt().enable("table").render(gatewright.write_report(out="summary.md").read_text())
    assert not any(tag in shown for tag in ("<script", "<img", "<a "))
    assert (shown.count("<pre>"), shown.count("<td>")) == (3, 6)


def test_junit(project, cli):
    gatewright.run(
        project(counter_project(BROKEN.replace("endmodule", 'initial $display("<&\\007"); endmodule'))),
        agent=Scripted(),
    )
    assert cli("report", "--out", "junit.xml").returncode == 0
    suite = ElementTree.parse("junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "2")
    assert "first at cycle 3" in suite.find("testcase[@name='simulate']/failure").get("message")


def test_an_optimising_run_plots_area_against_delay(project):
    check = "{command: 'cat knobs', measure: {area: 'a(\\d+)', delay: 'd(\\d+)'}}"
    harness = project(
        {"harness.md": f"---\nedit: knobs\nchecks: [{check}]\nminimize: command.area\n---\n", "knobs": "a9 d3"}
    )
    gatewright.run(harness, agent=Scripted({"knobs": "a7 d4"}))
    assert "Area against delay" in gatewright.write_report().read_text()
