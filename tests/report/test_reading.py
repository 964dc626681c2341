"""What a reader sees on the rendered page."""

import pytest

from asrbench.report.page import as_html
from tests.report.logs import EVERYTHING, Made, made

ARABIC = ["مرحبا", "بكم", "في", "المدينة", "الجديدة"]


def opposed():
    """Two datasets rank the engines in opposite orders, and only the first has word times."""
    narrow = Made("narrow", 0.05, lambda clip: 10 * (clip.dataset == "plain"), gpu=True, ceiling=4)
    systems = narrow, Made("broad", 0.2, 2, 0.9), Made("slow", 2, 3, keeps_up=False)
    datasets = {"timed": [5.0] * 12, "plain": [5.0] * 12}
    budgets = [{"metric": "rtf", "max": 1}]
    return made(*systems, datasets=datasets, timed=["timed"], measure=EVERYTHING, budgets=budgets)


def scripts():
    def clip(dataset, _):
        chinese = {"language": "zh", "text": "今天 天气 很好 我们 去 公园"}
        return chinese if dataset == "zh" else {"language": "ar"}

    systems = Made("نظام", wrong=1, mistake="أهلا"), Made("b", 0.2, 0)
    return made(*systems, datasets={"ar": [5.0] * 8, "zh": [5.0] * 8}, words=ARABIC, clip=clip)


def crowded():
    systems = [Made(f"vendor-{n}-large-v3-turbo", 0.013 * n, n % 7, 0.2 * n) for n in range(1, 11)]
    return made(*systems, measure={"rtf": {}, "streaming": {"chunk_ms": [200, 1000]}})


@pytest.fixture(scope="module")
def two_datasets():
    return as_html(*opposed())


def opened(browser, html, width=1280, **options):
    page = browser.new_page(viewport={"width": width, "height": 800}, **options)
    page.set_content(html)
    return page


def seen(page, selector):
    return page.locator(f"{selector}:visible").all_inner_texts()


@pytest.mark.parametrize("script", [True, False])
def test_each_dataset_has_its_own_answer_with_or_without_script(browser, two_datasets, script):
    page = opened(browser, two_datasets, java_script_enabled=script)
    timed, plain = seen(page, ".answer")
    assert "broad against narrow: takes 4.0 times as long; WER 20.0 points higher" in timed
    assert "broad against narrow: takes 4.0 times as long; WER 80.0 points lower" in plain
    assert "Most accurate within the budgets: narrow" in timed
    assert "Most accurate within the budgets: broad" in plain
    assert "Quickest: narrow, 200 ms chunks (p95 word delay 500 ms" in timed
    assert "Quickest" not in plain and "no word times" in plain and "Final text" in plain
    assert len(seen(page, "select")) == 2 * script


def test_gpu_memory_running_out_of_it_and_falling_behind_are_shown(browser, two_datasets):
    page = opened(browser, two_datasets)
    assert "batch 2 (RTF 0.025, WER 0%, 102 MiB, 3,072 MiB of GPU)" in seen(page, "#offline-1")[0]
    assert seen(page, "#batch td .alert") == ["Out of memory"]
    assert "Peak GPU memory, MiB" in seen(page, "#batch th")
    assert [text[:14] for text in seen(page, "#live-1 td .alert")] == ["CANNOT KEEP UP"] * 2


def test_a_missed_budget_is_at_the_top_with_a_link_and_a_next_step(browser, two_datasets):
    page = opened(browser, two_datasets)
    (text,) = seen(page, ".unmet li")
    assert text.startswith("Budget missed: slow, total RTF <= 1: 2 on timed") and "then try" in text
    page.click(".unmet a")
    assert 0 <= page.locator("#budgets").bounding_box()["y"] < 200
    assert page.locator("nav").bounding_box()["y"] == 0


def test_the_reader_sorts_filters_and_picks_a_baseline(browser, two_datasets):
    page = opened(browser, two_datasets)
    page.select_option("[name=dataset]", "plain")
    assert seen(page, ".answer h2") == ["plain"]
    assert (
        set(seen(page, "#rtf td:nth-child(2)")) == set(seen(page, "#rtf figcaption")) == {"plain"}
    )
    page.select_option("[name=baseline]", "broad")
    assert seen(page, ".versus li")[0].startswith("narrow against broad: 4.0 times as fast")
    for order in ["broad", "slow", "narrow"], ["narrow", "slow", "broad"]:
        page.click("#offline-2 th:has-text('WER')")
        assert seen(page, "#offline-2 td:first-child") == order


def test_characters_and_right_to_left_text(browser):
    page = opened(browser, as_html(*scripts()))
    assert "WER % (95%)" in seen(page, "#offline-1 th") and "CER % (95%)" in seen(
        page, "#offline-2 th"
    )
    assert "CER" in seen(page, ".versus li")[1] and "WER" not in seen(page, ".answer")[1]
    assert page.locator(".versus li bdi").first.inner_text() == "نظام"
    lines = page.locator("#worst .diff[data-dataset=ar]").first.locator("dd")
    reference, output, errors = lines.all_inner_texts()
    assert (reference.split(), output.split()) == (ARABIC, ["أهلا", *ARABIC[1:]])
    assert errors.split()[:2] == ["مرحبا", "أهلا"]
    assert lines.evaluate_all("all => all.map(d => getComputedStyle(d).direction)") == ["rtl"] * 3


def test_ten_systems_show_name_delay_and_wer_together_on_a_phone_and_in_print(browser):
    html = as_html(*crowded())
    for width, media in (360, "screen"), (700, "print"):
        page = opened(browser, html, width)
        page.emulate_media(media=media)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for key in "offline-1", "live-1", "rtf", "streaming":
            box = page.locator(f"#{key} th:has-text('WER')").first.bounding_box()
            frame = page.locator(f"#{key} .scroll").first.bounding_box()
            assert box["x"] + box["width"] <= frame["x"] + frame["width"] + 1, (key, media)
