import csv
import io
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace
from rich.console import Console

from asrbench.measure.summary import summarise
from asrbench.report import markdown
from asrbench.report.blocks import Column, Table, printable
from asrbench.report.document import as_markdown, details
from asrbench.report.portability import LABELS
from asrbench.report.sections.quotes import quotes
from asrbench.report.tables import as_csv, tables
from asrbench.report.terminal import summary
from asrbench.results.capacity_records import Level, Visit
from asrbench.results.samples import Samples
from tests.report.logs import EVERYTHING, Made, made, make_log, printed

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
WITH_CONDITIONS = ("accuracy", "rtf", "batch", "streaming", "beam", "headline", "live_headline")


@pytest.fixture(scope="module")
def report():
    systems = Made("quick", 0.0312, 3, beams=True), Made("careful", 0.27, 1)
    return made(*systems, measure=EVERYTHING)[0]


def section(report, key):
    return next(section for section in details(report) if section.key == key)


def test_the_summary_is_short_and_plain_in_a_pipe(report):
    text = printed(report)
    assert re.search(r"quick +5 +0.062 +20 ", text)
    assert re.search(r"First-token delay.*\n.*200 ms chunks +500 ms chunks\nquick +[\d,]+ /", text)
    assert text.isascii() and "\x1b" not in text
    assert len(text.splitlines()) <= 50
    assert all(f"{label}:" in " ".join(text.split()) for label in LABELS.values())


@pytest.mark.parametrize("height", [40, 60])
def test_on_a_terminal_the_answer_and_its_conditions_stay_on_the_screen(report, height):
    console = Console(force_terminal=True, width=80, height=height)
    lines = [
        "".join(part.text for part in line)
        for line in console.render_lines(summary(report, console))
    ]
    assert len(lines) <= height - 2
    text = " ".join(" ".join(lines).split())
    assert all(
        word in text for word in ("against", "Fastest", "Quickest", "First-token", "Warm-up:")
    )
    assert ("Batch curve" in text) == (height == 60)


def test_a_long_name_wraps_and_no_figure_is_cut():
    report, _ = made(Made("x" * 90, 0.0312), Made("b", 0.27), measure=EVERYTHING)
    text = printed(report)
    assert max(map(len, text.splitlines())) <= 80
    assert re.search(r" 0\.031 / 0\.032\* ", text)
    assert "10 (5-17)" in text and "…" not in text


def test_markdown_fits_a_pull_request_with_the_six_fields_under_every_table():
    systems = [Made(f"system-{n}", 0.1 * n, n, beams=n == 1) for n in range(1, 6)]
    text = as_markdown(made(*systems, datasets={"d": [2.0, 5.0, 6.0, 12.0]}, measure=EVERYTHING)[0])
    assert len(text) < 17_000 and len(text.partition("<details>")[0]) < 5_000
    for after in re.split(r"\n\| :--.*", text.partition("## Systems and")[0])[1:]:
        notes = after.partition("\n#")[0]
        assert all(f"{label}: " in notes for label in LABELS.values())
        assert "Some CPU, 4 cores, 2 threads, 16 GiB, CPU only" in notes


def test_every_quotable_line_has_its_intervals_and_the_six_fields(report):
    lines = quotes(report)
    assert [len(lines[kind]) for kind in ("Offline", "Live", "Batched")] == [3, 4, 6]
    for line in (line for own in lines.values() for line in own):
        assert all(f"{label}: " in line for label in LABELS.values())
    assert re.search(r"total RTF 0.031 \(0.030-0.032\).* WER 30% \(\d+-\d+\)", lines["Offline"][0])


def test_csv_and_pandas_hold_the_reports_numbers_and_the_six_fields(report):
    frames = tables(report)
    for name in WITH_CONDITIONS:
        assert set(LABELS) <= set(frames[name].columns)
        assert len(frames[name]) == len(getattr(report, name)) > 0
    stored = pd.read_csv(io.StringIO(as_csv(frames["streaming"])))
    assert stored["word_delay_ms.p95"].tolist() == pytest.approx([500, 800, 500, 800])
    rows = list(csv.DictReader(io.StringIO(as_csv(frames["rtf"]))))
    assert [(r["band_s.high"], r["words"]) for r in rows[:4]] == [
        ("3.0", ""),
        ("10.0", "120"),
        ("30.0", ""),
        ("", ""),
    ]
    assert frames["batch"]["peak_cuda_bytes"].isna().all()
    assert frames["failures"].empty and "message" in frames["failures"]


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "  =1", "a;=1", "a\n=1"]
)
def test_no_cell_is_a_spreadsheet_formula(text):
    written = as_csv(pd.DataFrame({"name": [text], "delay": [-70.5]}))
    assert "'" in written and written.endswith(",-70.5\r\n")
    for separator in ",;\t":
        cells = [c for row in csv.reader(io.StringIO(written), delimiter=separator) for c in row]
        assert [c for c in cells if c.strip()[:1] in "=+-@" and c.strip()] in ([], ["-70.5"])


SYNTAX = st.lists(
    st.sampled_from(
        [*"\\`*_[]()<>|&~$#!-+=.: \n1a", "&amp;", "<b>", "1. ", "\x1b", "](x)", "    "]
    ),
    min_size=1,
).map("".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(SYNTAX)
def test_text_stays_text_in_markdown(text):
    plain = printable(text).strip()
    table = markdown.table(Table([Column("a")], [[text]]))
    for source, allowed in (markdown.paragraph(text), "paragraph_"), (table, "t"):
        tokens = PARSER.parse(source)
        assert all(token.type.startswith((allowed, "inline")) for token in tokens)
        parts = next((token.children for token in reversed(tokens) if token.type == "inline"), [])
        assert {part.type for part in parts} <= {"text"}
        assert "".join(part.content for part in parts) == plain


def test_text_stays_text_in_the_terminal():
    name = "[bold]a[/b] :smile: \x1b[2J"
    text = printed(made(Made(name, fails=(0,), mistake="[/red]"), name="[/x]")[0], width=200)
    assert "[bold]a[/b] :smile: \ufffd[2J" in text and "cannot say [/red]" in text
    assert text.startswith("[/x]: 1 system") and "\x1b" not in text


def test_an_engine_that_cannot_keep_up_shows_no_delay_anywhere():
    report, _ = made(
        Made("slow", delay_s=7.57, keeps_up=False), measure={"streaming": {"chunk_ms": [200]}}
    )
    assert round(report.streaming[0].word_delay_ms.p95) == 7770
    for text in printed(report), as_markdown(report):
        assert "CANNOT KEEP UP" in text and "7,770" not in text
    assert "Live" not in quotes(report)


def test_failures_and_missed_budgets_are_in_the_summary():
    budgets = [{"metric": "wer", "max": 5}, {"metric": "rtf.median", "max": 1}]
    text = " ".join(printed(made(Made("a", fails=(3,)), budgets=budgets)[0]).split())
    assert "INCOMPLETE" in text
    assert "Failed: a (offline; 1 time): cannot say zulu" in text
    assert re.search(r"Budget missed: a, WER <= 5%: 10% on calls\. Read its .*html#budgets", text)


def test_load_shows_errors_and_a_client_that_was_the_bottleneck():
    log = make_log([Made("server", remote=True)], measure={"load": {"requests_per_s": [1, 2, 4]}})
    for amount, visit, cpu in (
        (1, Visit(final_s=0.2, late=[0]), 0.1),
        (2, Visit(error="HTTP 429", limited=True), 0.1),
        (4, Visit(final_s=3, late=[1]), 1.0),
    ):
        times = (n / amount for n in range(80))
        visits = [replace(visit, began_s=at, ended_s=at + (visit.final_s or 0)) for at in times]
        level = {"system": "server", "traffic": "requests", "amount": amount, "clips": ["calls/0"]}
        log.append(Level(**level, visits=visits, client_lag=[0], client_cpu=cpu))
    report = summarise(Samples(log))
    (table,) = section(report, "load").tables
    cells = [dict(zip((c.header for c in table.columns), row, strict=True)) for row in table.rows]
    assert [(row["Budget"], row["Errors"], row["Rate-limited"]) for row in cells] == [
        ("met", "0", "0"),
        ("missed", "80", "80"),
        ("undecided: the client was the bottleneck", "0", "0"),
    ]
    assert "server at 2, 80 times: HTTP 429" in table.notes
    text = " ".join(printed(report).split())
    assert "up to 1 request a second" in text
    assert "Load budget missed: server, p95 <= 1,000 ms, at 2 requests a second." in text


def test_names_stay_in_a_crowded_table():
    systems = Made("a-system-with-beams", 0.0031, beams=True, fails=(0,)), Made("b", 0.0042)
    text = printed(made(*systems, measure={"rtf": {}, "beam": {"sizes": [1, 5]}})[0])
    assert re.search(r"\na-system-with\S* +5 +0\.0062 .* 0\n", text)
    assert re.search(r"\nb +n/a +0\.0042 ", text)


def test_one_cause_is_said_once_though_each_message_names_its_clip():
    log = make_log([Made("a", fails=range(9))])
    for failure in log.failures:
        failure.message += f" in request {failure.clips[0]}"
    (work,) = summarise(Samples(log)).failures
    assert (work.count, len(work.clips)) == (9, 9)
