"""Every metric of the catalogue, through the gate."""

import json
from dataclasses import replace

from asrbench.gate.trial import Trial
from asrbench.metrics import METRICS
from tests.gate.projects import Outcome, write_data, write_suite

#: What takes a GPU.
LACKING = {"peak_cuda_bytes", "peak_nvml_bytes", "joules_per_audio_hour"}


def test_every_metric_can_be_named_and_gets_a_figure(tmp_path, monkeypatch):
    """So does one that the gate has never heard of, from the rows of its table."""
    added = replace(METRICS["revised_partials"], name="matched", attribute="words_matched")
    monkeypatch.setitem(METRICS, added.name, added)
    write_data(tmp_path)
    rows = [json.loads(line) for line in (tmp_path / "clips.jsonl").read_text().splitlines()]
    rows[0] = {"audio_filepath": rows[0]["audio_filepath"], "text": ""}
    rows[1]["entities"] = ["one two"]
    (tmp_path / "clips.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = {"endpoint_s": 0, "word_times": True}
    system = {"options": options, "price": {"per_machine_hour": 1}}
    suite = write_suite(
        tmp_path,
        {"a": system, "b": system},
        normalizer="auto",
        datasets=[{"name": "clips", "path": "clips.jsonl", "keywords": ["six"]}],
        measure={"batch": {"sizes": [2]}, "load": {"requests_per_s": [20], "duration_s": 0.1}},
        gate={"metrics": [name for name in METRICS if name not in LACKING], "chunk_ms": 500},
    )
    sides = "--baseline", "a", "--candidate", "b"
    monkeypatch.setattr(Trial, "_next", lambda gate, *_: [] if gate.blocks else gate._open())
    ran = Outcome(suite, tmp_path / "out", *sides)
    assert ran.code == 4, ran.text
    gated = ran.result.checks
    assert {check.metric for check in gated if check.change is not None} == set(METRICS) - LACKING
    assert ran["matched (500 ms)"].candidate == 100
