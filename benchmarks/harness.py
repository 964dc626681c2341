"""Is the harness itself accurate? Run on a quiet machine: python benchmarks/harness.py [PART...]

known      adapters with known delays come back within 2% on the real clock
overhead   the harness adds under 20 microseconds inside the timer
neighbour  a two-thread torch system reads within 5% of its RTF alone beside ONNX Runtime
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import yaml
from measured import show

import asrbench
from asrbench.results.records import Call
from asrbench.runner.bench import Bench
from asrbench.runner.job import Job
from asrbench.runner.provenance import new_log
from asrbench.runner.tasks import Task
from asrbench.suite.model import Suite

ENGINES = Path(__file__).with_name("harness_engines.py")
DEMO = {"name": "demo", "path": "asrbench:demo"}
SHORT = {**DEMO, "include": "demo-000*"}


def system(name: str, **options: object) -> dict:
    return {"name": name, "adapter": f"{ENGINES}:{name}", "options": options}


def run(systems: list[dict], measure: dict, dataset: dict) -> asrbench.Results:
    suite = {"boundary": "array-to-text", "datasets": [dataset], "systems": systems}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "suite.yaml")
        path.write_text(yaml.safe_dump({**suite, "measure": measure}))
        results = asrbench.run(path, Path(folder, "out"))
    assert results.exit_code == 0, results.report.failures
    return results


def known() -> bool:
    measure = {"rtf": {"repeats": 1}, "streaming": {"chunk_ms": [200], "paced_audio_s": 5}}
    report = run([system("Known")], measure, {**SHORT, "limit": 4}).report
    stages, stream = report.rtf[0].stage_ms, report.streaming[0]
    found = {
        "features": (stages["features"], 20),
        "forward": (stages["forward"], 50),
        "search": (stages["search"], 30),
        "first token": (stream.first_token_ms.median, 40),
        "first call": (1000 * report.systems[0].first_call_s, 600),
    }
    met = True
    for name, (got, true) in found.items():
        met &= show(f"known delay: {name}", f"{got:.2f} ms for {true}", abs(got / true - 1) < 0.02)
    return met


def overhead() -> bool:
    calls = run([system("Empty"), system("Marks")], {"rtf": {"repeats": 5}}, DEMO).calls
    micros = calls.groupby("system")["seconds"].median() * 1e6
    labels = {"Empty": "overhead: no marks", "Marks": "overhead: four marks"}
    met = [show(labels[name], f"{us:.1f} us", us < 20) for name, us in micros.items()]
    return all(met)


def neighbour() -> bool:
    """One torch worker takes passes alone and passes beside the neighbour, in turn."""
    ratios, alone_ms = [], []
    for _ in range(5):
        calls, beside = measure([{**system("Torch"), "threads": 2}, system("Onnx")], repeats=40)
        own = [call for call in calls if call.system == "Torch"]
        with_it, alone = ([c.seconds for c in own if beside[c.repeat] == b] for b in (True, False))
        ratios.append(median(with_it) / median(alone))
        alone_ms.append(1000 * median(alone))
    figure = f"{np.mean(ratios) - 1:+.1%} ({min(ratios) - 1:+.1%} to {max(ratios) - 1:+.1%})"
    figure += f", {median(alone_ms):.1f} ms a call"
    return show("torch beside ONNX Runtime, 5 workers", figure, abs(np.mean(ratios) - 1) < 0.05)


def measure(systems: list[dict], repeats: int) -> tuple:
    """Timed calls, and for each pass whether systems after the first took part."""
    suite = {"boundary": "array-to-text", "datasets": [SHORT], "systems": systems}
    job = Job.of(Suite.model_validate(suite), Path.cwd())
    log, beside = new_log(job), [repeat % 4 in (1, 2) for repeat in range(repeats)]
    with Bench(job, log) as bench:
        bench.load()
        for repeat in range(repeats):
            tasks = [Task("offline", (key,), 1, repeat) for key in job.clips]
            names = list(job.launches)[: None if beside[repeat] else 1]
            bench.interleave(dict.fromkeys(names, tasks), "")
    assert not log.failures, log.failures
    return [call for call in log.all(Call) if call.role == "timed"], beside


if __name__ == "__main__":
    parts = {part.__name__: part for part in (known, overhead, neighbour)}
    outcomes = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(outcomes))
