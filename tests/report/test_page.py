import pytest

from asrbench.measure.summary import summarise
from asrbench.report.files import write_reports
from asrbench.report.page import as_html
from asrbench.results import records
from asrbench.results.log import SampleLog
from asrbench.results.samples import Samples
from tests.report.logs import EVERYTHING, WORDS, Made, made, make_log

TAG = "</svg><img src=x onerror=alert(1)>"
MATHS = r"$\bad{$ 音声"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    systems = [
        Made(TAG, 0.01, 3, mistake="<script>alert(2)</script>", beams=True),
        Made(MATHS, 0.2, 1, fails=(0,)),
        Made("slow", keeps_up=False),
        Made("x" * 120, 0.3),
    ]
    options = {"measure": EVERYTHING, "name": TAG, "notes": [TAG], "normalizer": "none"}
    write_reports(*made(*systems, words=[*WORDS[:9], "$a$"], **options), folder)
    return folder


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_opens_offline_without_errors_and_fits(folder, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 900})
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    address = (folder / "report.html").as_uri()
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert (requests, errors) == ([address], [])
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.locator("h1").inner_text() == TAG
    assert "<script>alert(2)</script>" in page.locator("#worst ins").all_inner_texts()
    assert MATHS in page.locator("#stages svg text").all_text_contents()
    assert "$a$" in page.locator("#timeline svg text").all_text_contents()
    for key in ("offline-1", "live-1", "rtf", "stages", "batch", "streaming", "iterations"):
        assert page.locator(f"#{key} figure svg").first.is_visible()
        assert page.locator(f"#{key} .guide").first.inner_text()
    assert "CANNOT KEEP UP" in page.locator("#streaming td .alert").first.inner_text()
    for link in page.locator("a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    assert not page.locator("#rtf td.six").first.is_visible()
    page.locator("#six").check()
    assert page.locator("#rtf td.six").first.is_visible()


def test_a_run_folder_has_every_format(folder):
    names = {path.name for path in folder.iterdir()}
    assert {"report.json", "report.md", "report.html", "rtf.csv", "failures.csv"} <= names
    assert "load.csv" not in names


def test_a_table_that_has_emptied_is_not_left_stale(tmp_path):
    (tmp_path / "failures.csv").write_text("system\nold\n")
    write_reports(*made(Made("a"), measure={"accuracy": {}}), tmp_path)
    assert "old" not in (tmp_path / "failures.csv").read_text()


def test_a_run_stopped_before_any_sample_still_has_a_page():
    whole, log = make_log([Made("a")], measure=EVERYTHING), SampleLog()
    for record in [whole.run, *whole.all(records.Reference)]:
        log.append(record)
    samples = Samples(log)
    page = as_html(summarise(samples), samples)
    assert "INCOMPLETE" in page and "the run stopped first" in page


def test_drift_is_marked_on_the_chart_of_calls():
    page = as_html(*made(Made("warm", workers=(1, 1.3, 1.69))))
    assert "over the run</text>" in page and "Drift: warm got" in page


def test_the_users_matplotlib_settings_neither_apply_nor_change():
    import matplotlib

    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        page = as_html(*made(Made("a")))
        assert matplotlib.rcParams["text.usetex"]
    assert "Total RTF</text>" in page
