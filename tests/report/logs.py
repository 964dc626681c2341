"""Sample logs with known figures, written without running anything."""

import io
import random
from dataclasses import dataclass, field

from rich.console import Console

from asrbench.measure.summary import summarise
from asrbench.report.sections.answer import answers
from asrbench.report.terminal import summary
from asrbench.results import records as r
from asrbench.results.log import SampleLog
from asrbench.results.samples import Samples
from asrbench.transcript import Word

WORDS = ["alpha", "bravo", "charlie", "delta", "echo", "golf", "hotel", "india", "kilo", "lima"]
EVERYTHING = {
    "rtf": {},
    "batch": {"sizes": [1, 2, 4], "repeats": 1},
    "streaming": {"chunk_ms": [200, 500]},
    "beam": {"sizes": [1, 5]},
}


@dataclass
class Made:
    """A system. It gets `wrong` words of each clip's ten wrong, and shows words `delay_s` late.

    `rtf`, `wrong` and `delay_s` may each be a function of the clip.
    """

    name: str
    rtf: float = 0.1
    wrong: int = 1
    delay_s: float = 0.3
    #: What each pass's worker multiplies the time by.
    workers: tuple = (1.0, 1.01, 0.99)
    beams: bool = False
    remote: bool = False
    keeps_up: bool = True
    #: The numbers of the clips that it fails on.
    fails: tuple = ()
    mistake: str = "zulu"
    suite: dict = field(default_factory=dict)
    streams: bool = True
    mib: int = 100
    gpu: bool = False
    #: The least batch size that runs out of memory.
    ceiling: int = 99
    #: The numbers of the clips that a time limit leaves it, if not all.
    hears: range | tuple | None = None

    def on(self, clip, name):
        value = getattr(self, name)
        return value(clip) if callable(value) else value


def make_log(
    systems, measure=None, datasets=None, words=WORDS, timed=True, clip=None, run=None, **suite
):
    """`datasets` maps each name to its clips' durations.

    `timed` is whether clips have word times, or the datasets that do. `clip` gives more fields of
    a clip from its dataset and number, and `run` more of the run.
    """
    measure, datasets = measure or {"rtf": {}}, datasets or {"calls": [5.0] * 12}
    log = SampleLog()
    suite |= {
        "measure": measure,
        "datasets": [{"name": name, "path": "x"} for name in datasets],
        "systems": [{"name": s.name, "adapter": "made", **s.suite} for s in systems],
    }
    log.append(
        r.Run(
            format_version=1,
            asrbench_version="0",
            started="2026-01-02T03:04:05+00:00",
            name=suite.get("name", "made"),
            suite=suite,
            host=r.Host("Some CPU", 4, 2**34, "Linux"),
            datasets=dict.fromkeys(datasets, "f00d"),
            **(run or {}),
        )
    )
    for dataset, durations in datasets.items():
        for n, seconds in enumerate(durations):
            step = seconds / (len(words) or 1)
            spoken = [Word(word, i * step, (i + 0.9) * step) for i, word in enumerate(words)]
            has_times = dataset in timed if isinstance(timed, list) else timed
            fields = {
                "key": f"{dataset}/{n}",
                "dataset": dataset,
                "id": str(n),
                "duration_s": seconds,
                "text": " ".join(words) or None,
                "language": "en",
                "words": spoken if has_times else None,
            }
            log.append(r.Reference(**fields | (clip(dataset, n) if clip else {})))
    log.append(r.Start(time_limit_s=60 if any(s.hears for s in systems) else None))
    for system in systems:
        _measure(log, system, measure)
    planned = len(log.all(r.Reference))
    cut = [r.Covered("accuracy", s.name, len(s.hears), planned) for s in systems if s.hears]
    log.append(r.End(out_of_time=bool(cut), covered=cut))
    return log


def _measure(log, system, measure):
    abilities = r.Abilities(
        True, system.streams, system.beams, True, False, system.remote, 40, [], 16000
    )
    log.append(
        r.Engine(
            system=system.name,
            abilities=abilities,
            device="cuda" if system.gpu else "cpu",
            gpu="Some GPU" if system.gpu else None,
            threads=2,
            notes=[],
            settings={},
            versions={},
            code={},
            weights={},
        )
    )
    given = system.suite.get("datasets", log.run.datasets)
    clips = [clip for clip in log.all(r.Reference) if clip.entry in given]
    for clip in (own for own in clips if not system.hears or int(own.id) in system.hears):
        if int(clip.id) in system.fails:
            log.append(
                r.Failure(
                    system=system.name,
                    measure="offline",
                    cause="error",
                    message=f"cannot say {system.mistake}",
                    clips=[clip.key],
                    beam_size=1,
                )
            )
            continue
        for repeat, pace in enumerate(system.workers):
            log.append(_call(system, [clip], "offline", pace, repeat))
            if system.beams and "beam" in measure and repeat < measure["beam"].get("repeats", 1):
                log.append(_call(system, [clip], "offline", 2 * pace, repeat, beam=5))
        for chunk_ms in measure.get("streaming", {}).get("chunk_ms", []) * system.streams:
            paced = ["paced"] if int(clip.id) < 7 else []
            for clock in paced if system.remote else [*paced, "replay"]:
                log.append(_stream(system, clip, chunk_ms, clock))
    for size in measure.get("batch", {}).get("sizes", ()):
        if size >= system.ceiling:
            log.append(r.Memory(system=system.name, batch_size=size, fits=False))
            continue
        for start in range(0, 4, size):
            log.append(_call(system, clips[start : start + size], "batch", 1 / min(size, 2)))
        log.append(_memory(system, size))
    if "batch" not in measure and not system.remote:
        log.extend([_memory(system, 1, repeat) for repeat in range(len(system.workers))])


def _memory(system, size, repeat=None):
    on_gpu = {"peak_cuda_bytes": size * 2**30, "peak_nvml_bytes": (size + 1) * 2**30}
    return r.Memory(
        system=system.name,
        batch_size=size,
        fits=True,
        repeat=repeat,
        loaded_rss_bytes=system.mib * 2**20,
        peak_rss_bytes=(system.mib + size) * 2**20,
        **(on_gpu if system.gpu else {}),
    )


def _heard(system, clip, beam=1):
    wrong = max(system.on(clip, "wrong") - (beam > 1), 0)
    return [system.mistake] * wrong + (clip.text or "").split()[wrong:]


def _call(system, clips, measure, pace, repeat=0, beam=1):
    seconds = pace * sum(system.on(clip, "rtf") * clip.duration_s for clip in clips)
    return r.Call(
        system=system.name,
        worker=repeat,
        measure=measure,
        repeat=repeat,
        beam_size=beam,
        clips=[clip.key for clip in clips],
        at=repeat + random.Random(clips[0].key).random(),
        audio_s=[clip.duration_s for clip in clips],
        texts=[" ".join(_heard(system, clip, beam)) for clip in clips],
        seconds=seconds,
        stages=r.StageTimes(features=seconds / 4, forward=3 * seconds / 4),
    )


def _stream(system, clip, chunk_ms, clock):
    heard, late = _heard(system, clip), system.on(clip, "delay_s") + chunk_ms / 1000
    late += 0.05 * (clock == "paced")
    emissions, shown = [], ""
    for n, word in enumerate(heard):
        end = (n + 0.9) * clip.duration_s / len(heard)
        emissions.append(r.Emission(end + late, len(shown), f"{word} ", 0, False))
        shown += f"{word} "
    return r.Stream(
        system=system.name,
        worker=0,
        measure="streaming",
        repeat=0,
        beam_size=1,
        clips=[clip.key],
        at=9,
        audio_s=[clip.duration_s],
        texts=[shown.strip()],
        chunk_ms=chunk_ms,
        clock=clock,
        due=[0.2, clip.duration_s],
        late=[0, 0],
        emissions=emissions,
        busy_s=clip.duration_s * (0.1 if system.keeps_up else 2.5),
    )


def made(*systems, **options):
    """A made-up run's report and samples."""
    samples = Samples(make_log(systems, **options))
    return summarise(samples), samples


def printed(report, width=80):
    """The terminal summary, as a pipe gets it."""
    out = io.StringIO()
    console = Console(file=out, width=width, force_terminal=False)
    console.print(summary(report, console))
    return out.getvalue()


def sentences(report):
    """What the answer says, dataset by dataset."""
    return [
        line
        for answer in answers(report)
        for line in (
            *answer.versus,
            *(f for s in answer.rankings for f in (*s.findings, *s.caveats)),
        )
    ]


def versus(report, metric, system=None, dataset=None):
    rows = [r for r in report.versus if r.metric == metric and system in (None, r.system)]
    (row,) = [r for r in rows if dataset in (None, r.dataset)]
    return row
