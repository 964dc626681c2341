import json
import shutil

import pytest
from typer.testing import CliRunner

import asrbench
from asrbench.cli import app
from asrbench.metrics import METRICS
from tests.gate.projects import write_suite

MEASURE = {"rtf": {"repeats": 1}, "streaming": {"chunk_ms": [500], "paced_audio_s": 1}}
COSTS = {"time", "delay", "memory"}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    systems = {"good": {}, "mute": {"options": {"mute": True, "slow": 2}}}
    asrbench.run(write_suite(folder, systems, measure=MEASURE), folder / "run")
    return folder / "run"


def altered(stored, folder, change):
    """A copy of a run, with `change` applied to each record. False drops the record."""
    shutil.copytree(stored, folder, ignore=shutil.ignore_patterns("report.*"))
    records = map(json.loads, (folder / "samples.jsonl").read_text().splitlines())
    kept = [record for record in records if change(record) is not False]
    (folder / "samples.jsonl").write_text("".join(json.dumps(record) + "\n" for record in kept))
    return folder


def compare(*arguments):
    ran = CliRunner().invoke(app, ["compare", *map(str, arguments)])
    return ran.exit_code, ran.output


def first_comparison(*arguments):
    code, output = compare(*arguments, "--json")
    assert code == 0, output
    return json.loads(output)[0]


def test_errors_are_ranked_with_an_interval_and_times_are_advisory(stored):
    lines = first_comparison(stored, stored, "--systems", "good", "mute")["lines"]
    by_metric = {line["metric"]: line for line in lines}
    wer, rtf = by_metric["wer"], by_metric["rtf.median"]
    assert (wer["change"], wer["interval"], wer["verdict"]) == (100, [100, 100], "A")
    assert (rtf["change"], rtf["verdict"]) == (pytest.approx(100), "advisory")
    assert by_metric["streamed_wer"]["verdict"] == "equal"
    code, text = compare(stored, stored, "--systems", "good", "mute")
    assert code == 0
    assert "A is better" in " ".join(text.split())
    assert "advisory" in text


def test_a_beam_sweep_is_compared_size_by_size(tmp_path):
    systems = {
        name: {"adapter": "./fake.py:Beams", "options": {name: True}} for name in ("a", "mute")
    }
    run = asrbench.run(
        write_suite(tmp_path, systems, measure={"beam": {"sizes": [2, 5]}}), tmp_path / "run"
    )
    lines = first_comparison(run.folder, run.folder, "--systems", "mute", "a")["lines"]
    found = [(line["where"], line["verdict"]) for line in lines if line["metric"] in ("wer", "rtf")]
    assert found == [
        (f"beam {size}, all", verdict) for size in (2, 5) for verdict in ("B", "advisory")
    ]


def in_run(edit):
    return lambda record: edit(record) if record["kind"] == "run" else None


@pytest.mark.parametrize(
    ("change", "name", "refused"),
    [
        (in_run(lambda r: r["suite"].update(boundary="array-to-text")), "boundary", {"time"}),
        (in_run(lambda r: r["suite"].update(warmup=1)), "warm-up", {"time", "delay"}),
        (in_run(lambda r: r["host"].update(cpu="another")), "hardware", COSTS),
        (in_run(lambda r: r["suite"].update(normalizer="basic")), "normaliser", {"errors"}),
        (
            in_run(lambda r: r["datasets"].update(clips="0")),
            "audio or references",
            COSTS | {"errors"},
        ),
        (lambda r: r.get("abilities", {}).update(beams=True), "beam size", COSTS),
        (lambda r: r.get("settings", {}).update(dtype="int8"), "numeric precision", COSTS),
        (lambda r: r.get("clips") not in (["clips/0.wav"], ["clips/5.wav"]), "durations", COSTS),
        (
            in_run(lambda r: r["suite"]["measure"]["rtf"].update(bands=[2])),
            "durations (band edges)",
            {"time"},
        ),
    ],
)
def test_a_difference_is_named_and_stops_what_it_affects(stored, tmp_path, change, name, refused):
    other = altered(stored, tmp_path / "other", change)
    comparison = first_comparison(stored, other)
    assert list(comparison["differences"]) == [name]
    unranked = [line for line in comparison["lines"] if line["verdict"] == "not ranked"]
    assert {METRICS[line["metric"]].kind for line in unranked} - {"memory"} == refused - {"memory"}
    assert all(line["change"] is None for line in unranked)
    if name == "durations":
        assert "Different durations. A: 6 clips of 0.5-4.0 s" in compare(stored, other)[1]


def test_errors_are_paired_across_precisions(stored, tmp_path):
    def quantised(record):
        record.get("settings", {}).update(dtype="int8")
        if "texts" in record:
            record["texts"] = [text.replace("one", "won") for text in record["texts"]]

    comparison = first_comparison(stored, altered(stored, tmp_path / "int8", quantised))
    wer = comparison["lines"][0]
    assert list(comparison["differences"]) == ["numeric precision"]
    assert (wer["change"], wer["clips"], wer["verdict"]) == (pytest.approx(100 * 6 / 27), 6, "A")


def test_throughput_runs_are_compared(tmp_path):
    systems = {"a": {}, "b": {"options": {"slow": 2, "mute": True}}}
    systems = {name: own | {"price": {"per_machine_hour": 1}} for name, own in systems.items()}
    run = asrbench.run(write_suite(tmp_path, systems, measure={"throughput": {}}), tmp_path / "run")
    lines = first_comparison(run.folder, run.folder, "--systems", "a", "b")["lines"]
    changes = {line["metric"]: line["change"] for line in lines}
    assert changes == pytest.approx(
        {"wer": 100, "cer": 100, "audio_hours_per_compute_hour": -50, "cost_per_audio_hour": 100}
    )


def test_renamed_clips_are_paired_by_their_content(stored, tmp_path):
    def rename(record):
        new = {f"clips/{k}.wav": f"clips/{5 - k}.wav" for k in range(6)}
        if "key" in record:
            record["key"] = new[record["key"]]
        if "clips" in record:
            record["clips"] = [new[key] for key in record["clips"]]

    other = altered(stored, tmp_path / "other", rename)
    wer = first_comparison(stored, other, "--systems", "mute", "mute")["lines"][0]
    assert (wer["clips"], wer["verdict"]) == (6, "equal")


def test_rescoring_removes_a_difference_of_normaliser(stored, tmp_path):
    other = altered(stored, tmp_path / "b", in_run(lambda r: r["suite"].update(normalizer="basic")))
    assert first_comparison(stored, other, "--normalizer", "basic")["differences"] == {}


def test_bad_input_is_refused(stored, tmp_path):
    assert compare(stored, tmp_path)[0] == 2
    code, text = compare(stored, stored, "--systems", "good", "absent")
    assert code == 2
    assert "only good and mute" in text
