"""Run folders that users have stored. Never edit these, or remake them."""

import json
import shutil
from pathlib import Path

import pytest

import asrbench
from asrbench.report.files import write_reports

STORED = sorted(Path(__file__).with_name("stored").iterdir())
FIGURES = {
    "accuracy": ["errors", "words", "alignment_delay_ms"],
    "rtf": ["n", "median", "p95", "wer"],
    "batch": ["audio_s_per_s", "peak_rss_bytes", "wer"],
    "streaming": ["first_token_ms", "word_delay_ms", "wer"],
    "beam": ["rtf", "wer"],
    "load": ["delay_ms", "errors"],
    "throughput": ["wer", "clips"],
    "failures": ["system", "count"],
}


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_run_opens_whole(folder, tmp_path):
    stored = json.loads((folder / "report.json").read_text())
    results = asrbench.load(shutil.copytree(folder, tmp_path / "run"))
    report = json.loads(results.report.model_dump_json())
    for table, fields in FIGURES.items():
        assert stored[table]
        for then, now in zip(stored[table], report[table], strict=True):
            for field in fields:
                old, new = then[field], now[field]
                if isinstance(old, dict):  # later releases may add figures beside the stored ones
                    new = {key: new[key] for key in old}
                assert new == pytest.approx(old), (table, field)
    write_reports(results.report, results.samples, results.folder)
    assert (results.folder / "samples.jsonl").read_bytes() == (
        folder / "samples.jsonl"
    ).read_bytes()
