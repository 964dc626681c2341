import json

import numpy as np
import pytest
from typer.testing import CliRunner

import asrbench
from asrbench.analysis import trend as trends
from asrbench.analysis.steps import steps
from asrbench.cli import app
from asrbench.metrics import METRICS
from tests.gate.projects import Outcome, write_suite
from tests.gate.test_compare import altered, first_comparison
from tests.harness.world import World

LEAST = np.log(1.05)


def starts(values, **options):
    return [step.start for step in steps(np.log(values), LEAST, 0.05, **options)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 1.01, 0.99, 1.3, 1.31, 1.29], [3]),
        ([1, 1, 1, 2, 1, 1, 1], []),
        ([1, 1, 1, 1, 1, 2], []),
        ([1, 1, 1, 1, 2, 1], []),
        ([1, 3, 1.01, 0.99, 1.3, 1.31, 1.29], [4]),
        ([1, 1.01, 0.99, 1.3, 3, 1.31, 1.29], [3]),
        ([1, 1.01, 0.99, 1.5, 1.51, 1.49, 1, 1.01, 0.99], [3, 6]),
        ([1, 1, 1, 1.02, 1.02, 1.02], []),
        ([1], []),
    ],
)
def test_a_step_lasts_and_a_spike_does_not(values, expected):
    assert starts(values) == expected


def noisy(rng, count, deviation):
    """Heavy-tailed noise, and one run in twenty that took twice as long."""
    return np.exp(deviation * rng.standard_t(5, count)) * np.where(rng.random(count) < 0.05, 2, 1)


@pytest.mark.parametrize("count", [6, 12, 40])
def test_noise_seldom_names_a_run_and_a_real_step_is_placed(count):
    rng, at = np.random.default_rng(count), count // 2
    for lasting in 2, 3:
        series = (noisy(rng, count, deviation) for deviation in [0.02, 0.05, 0.2] * 40)
        assert np.mean([bool(starts(values, lasting=lasting)) for values in series]) <= 0.05
    step = np.where(np.arange(count) < at, 1, 1.3)
    placed = [starts(step * noisy(rng, count, 0.02), lasting=3) == [at] for _ in range(100)]
    assert np.mean(placed) >= (0.6 if count == 6 else 0.8)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trend")
    suite = write_suite(folder, {"old": {}, "new": {}}, measure={"rtf": {"repeats": 1}})
    return asrbench.run(suite, folder / "run").folder


def history(stored, folder, paces):
    """A copy of the run for each day, with each system's times scaled. Names run backwards."""
    folders = []
    for day, pace in enumerate(paces):

        def change(record, day=day, pace=pace):
            if record["kind"] == "run":
                record["started"] = f"2027-03-{day + 1:02}T08:00:00+00:00"
                if day == 0:
                    record["host"]["cpu"] = "<b>other</b>"
                if day >= 2:
                    record["suite"]["seed"] = 7
            if record["kind"] == "call":
                record["seconds"] *= pace[record["system"] == "new"]

        folders.append(altered(stored, folder / f"r{9 - day}", change))
    return folders


def trend(*arguments):
    ran = CliRunner().invoke(app, ["trend", *map(str, arguments)])
    return ran.exit_code, ran.output


def shifts(*folders):
    code, output = trend(*folders, "--json")
    assert code == 0, output
    return {
        (
            series["system"],
            series["against"],
            shift["run"],
            round(shift["change"]),
            shift["verdict"],
        )
        for series in json.loads(output)["series"]
        for shift in series["shifts"]
    }


def test_a_ratio_shows_a_change_that_the_machine_hides(stored, tmp_path):
    machine = [2, 1, 1.9, 1.1, 2, 0.9]
    paces = [(speed, speed * (1.2 if day >= 4 else 1)) for day, speed in enumerate(machine)]
    folders = history(stored, tmp_path, paces)
    code, text = trend(*sorted(folders), "--out", tmp_path / "trend.html")
    assert code == 0
    assert text.count("A lasting change") == 1
    assert "began at r5 (no. 5):\n  new, rtf (clips): +20.0% against old, worse" in text
    assert "At r7 (no. 3), the suite changed (seed)." in text
    assert "At r8 (no. 2), the hardware changed (<b>other</b>" in text
    page = (tmp_path / "trend.html").read_text()
    assert "began at r5" in page and "<svg" in page and "<b>other" not in page


@pytest.mark.parametrize(
    ("after", "machine", "expected"),
    [
        ({"a": 0.5, "b": 0.5}, "same", []),
        ({"a": 1.5, "b": 1}, "same", [("a", 3, 50, True)]),
        ({"a": 1.5}, "same", [("a", 3, 50, False)]),
        ({"a": 1.5}, "other", []),
    ],
)
def test_a_raw_time_counts_unless_the_machine_explains_it(after, machine, expected):
    entries = []
    for day in range(6):
        frame, values = (machine, after) if day >= 3 else ("same", dict.fromkeys(after, 1))
        readings = {
            trends.Key(system, METRICS["rtf"], "rtf", ""): trends.Reading(x, np.log(x), None, frame)
            for system, x in values.items()
        }
        run = trends.TrendRun(folder=str(day), kind="run", started="", complete=True)
        entries.append(trends.Entry(run, {}, {}, {}, readings))
    series = trends.trend(entries).series
    found = [
        (s.system, shift.run, round(shift.change), s.paired) for s in series for shift in s.shifts
    ]
    assert found == expected


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gated")
    suite = write_suite(folder, {"old": {}, "new": {}}, gate={"metrics": ["rtf"]})
    return Outcome(suite, folder / "gate", "--baseline", "old", "--candidate", "new").folder


@pytest.mark.parametrize(
    ("changes", "moving", "expected"),
    [
        ([0, 1, 20, 21, 20], False, 2),
        ([0, 1, 20, 0, 1], False, None),
        ([0, 1, 20, 0, 1], True, 2),
        ([0, 1, 20, -17, 1], True, None),
    ],
)
def test_gates_chain_where_each_baseline_is_the_last_candidate(
    gated, tmp_path, changes, moving, expected
):
    folders = []
    for day, percent in enumerate(changes):

        def change(record, day=day):
            if record["kind"] == "run":
                record["started"] = f"2027-03-{day + 1:02}T08:00:00+00:00"
            if record["kind"] == "engine":
                version = day + 1 if record["system"] == "new" else day * moving
                record["code"] = {"model": str(version)}

        folders.append(altered(gated, tmp_path / f"g{day}", change))
        result = json.loads((gated / "gate.json").read_text())
        for check in result["checks"]:
            if check["metric"] == "rtf":
                check.update(change=percent, low=percent - 2, high=percent + 2)
        (folders[-1] / "gate.json").write_text(json.dumps(result))
    found = {(run, verdict) for _, _, run, _, verdict in shifts(*reversed(folders))}
    assert found == ({(expected, "worse")} if expected else set())


def test_a_folder_that_holds_no_run_is_refused(stored, tmp_path):
    code, text = trend(tmp_path, stored)
    assert (code, "is not a run folder" in text) == (2, True)


EVERYTHING = """
class Everything(Adapter):
    batches = word_times = True

    def transcribe(self, audio, decoding):
        time.sleep(0.01)
        return [Transcript("alpha 12", [Word("alpha", 0, 0.5)]) for _ in audio]

    def stream(self, chunks, emit, decoding):
        for chunk in chunks:
            time.sleep(0.01)
            emit("alpha", heard_s=None, final=not chunk.any())
        return "alpha"
"""


def test_the_whole_catalogue_goes_through_compare_and_trend(tmp_path):
    world, words = World(tmp_path), [{"word": "alpha", "start": 0, "end": 0.4}]
    world.clips([1, 1, 1], text=["alpha 12", "alpha 12", ""], words=[words, words, None])
    world.adapters(EVERYTHING, fake_clock=True)
    measure = {
        "rtf": {"repeats": 1},
        "batch": {"sizes": [1], "repeats": 1},
        "streaming": {"chunk_ms": [500], "trailing_silence_s": 1},
        "load": {"requests_per_s": 1, "duration_s": 3},
        "throughput": {},
        "turns": {"silence_ms": 200},
    }
    datasets = [{"name": "d", "path": "data.jsonl", "keywords": ["alpha"]}]
    world.run([("Everything", {"price": {"per_machine_hour": 1}})], measure, datasets=datasets)

    def on_a_gpu(record):
        if record["kind"] == "memory":
            record.update(peak_cuda_bytes=2**30, peak_nvml_bytes=2**31)
        if record["kind"] == "engine":
            record.update(device="cuda")
        if record["kind"] == "fleet":
            record.update(watts=300.0, idle_watts=70.0)

    a, b = (altered(world.out, tmp_path / name, on_a_gpu) for name in "ab")
    lines = first_comparison(a, b)["lines"]
    series = json.loads(trend(a, b, "--json")[1])["series"]
    assert {line["metric"] for line in lines if line["change"] == 0} == set(METRICS)
    assert {each["metric"] for each in series if len(each["points"]) == 2} == set(METRICS)
