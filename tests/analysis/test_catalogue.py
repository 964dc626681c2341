"""Every metric of the catalogue, through budgets, the baseline, the report and the manual."""

import pytest
from msgspec.structs import replace

from asrbench.measure.catalogue import MEASUREMENTS
from asrbench.measure.summary import summarise
from asrbench.metrics import METRICS, SELECTORS
from asrbench.report.document import details
from asrbench.report.schemas import metrics_table
from asrbench.results import records
from asrbench.results.capacity_records import Fleet, Level, Visit
from asrbench.results.samples import Samples
from asrbench.results.turn_records import Utterance
from asrbench.transcript import Word
from tests.docs.pages import PAGES
from tests.report.logs import EVERYTHING, WORDS, Made, make_log


def clip(_, n):
    if n >= 10:
        return {"text": "", "words": None}
    return {"entities": ("alpha",), "text": " ".join([*WORDS[:9], "seven"])}


@pytest.fixture(scope="module")
def report():
    price = {"price": {"per_machine_hour": 1}}
    systems = [Made("a", gpu=True, suite=price), Made("b", 0.2, 2, 0.5, gpu=True, suite=price)]
    log = make_log(
        systems,
        measure=EVERYTHING
        | {
            "turns": {"silence_ms": 200},
            "throughput": {},
            "load": {"requests_per_s": [1], "duration_s": 80},
        },
        clip=clip,
        run={"keywords": {"calls": ["bravo"]}},
        budgets=[{"metric": name, "min": -1e9} for name in METRICS],
    )
    for call in log.all(records.Call):
        call.words = [[Word(word, 0, 1) for word in text.split()] for text in call.texts]
    for stream in [s for s in log.all(records.Stream) if s.clock == "paced"]:
        ended = records.Emission(6, len(stream.texts[0]), "", None, True)
        emissions = [*stream.emissions, ended, replace(ended, at=7)]
        log.append(replace(stream, silence_s=2, emissions=emissions))
        if stream.chunk_ms == 200:
            utterance = Utterance(5, "word times", streamed=True)
            turn = {"measure": "turns:200", "chunk_ms": 100, "utterance": utterance}
            log.append(replace(stream, silence_s=0.2, emissions=stream.emissions[-1:], **turn))
    keys = [clip.key for clip in log.all(records.Reference)]
    visits = [Visit(final_s=0.1, late=[0], began_s=n, ended_s=n + 0.1) for n in range(80)]
    for system in systems:
        own = {"system": system.name, "clips": keys}
        fleet = {"busy_s": [60 * system.rtf], "clip_s": [5 * system.rtf] * 12, "elapsed_s": 60}
        log.append(Fleet(**own, **fleet, failed=0, retries=0, watts=200, idle_watts=50))
        load = {"traffic": "requests", "amount": 1, "client_lag": [], "client_cpu": 0}
        log.append(Level(**own, **load, visits=visits))
    return summarise(Samples(log))


@pytest.mark.parametrize("name", METRICS)
def test_a_metric_is_budgeted_compared_and_shown(report, name):
    metric = METRICS[name]
    assert {row.status for row in report.budgets if row.metric == name} == {"met"}
    (row,) = [row for row in report.versus if row.metric == name]
    own = [metric.of(r) for r in getattr(report, metric.tables[0]) if r.system == "b"]
    assert any(row.value == pytest.approx(value, rel=0.02) for value in own if value is not None)
    shown = next(section for section in details(report) if section.key == "versus")
    assert ["b", metric.title] in [cells[:2] for cells in shown.tables[0].rows]


def test_each_table_of_the_catalogue_has_one_measurement():
    tables = [table for measurement in MEASUREMENTS for table in measurement.tables]
    assert all(tables.count(table) == 1 for table in SELECTORS)


def test_the_manual_lists_the_catalogue():
    assert metrics_table() in PAGES["metrics"].read_text(), "run: python -m asrbench.report.schemas"
