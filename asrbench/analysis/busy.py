"""The caution about a machine that other programs kept busy."""

from collections.abc import Iterator

from asrbench.results.records import CpuUse
from asrbench.results.report import Caution
from asrbench.results.samples import Samples

#: Other programs are in the way if they use this many cores, and either this share of the cores
#: or so many that less than one is idle.
MIN_CORES, MIN_SHARE = 0.5, 0.25
#: It is reported if that lasts this long, and for this share of the measuring.
MIN_S, MIN_TIME_SHARE = 1.0, 0.05


def busy_machine(samples: Samples) -> Iterator[Caution]:
    windows = samples.log.all(CpuUse)
    busy = [window for window in windows if _is_busy(window)]
    busy_s, total_s = (sum(window.timed_s for window in own) for own in (busy, windows))
    wanted = map(samples.suite.measures, samples.suite.systems)
    timed = any(spec for measures in wanted for name, spec in measures if name != "accuracy")
    if timed and busy_s >= max(MIN_S, MIN_TIME_SHARE * total_s):
        others = sum(window.other_cores * window.timed_s for window in busy) / busy_s
        yield Caution(
            cause=f"The machine was busy: other programs used {others:.1f} of its "
            f"{busy[0].cores:g} cores for {busy_s / total_s:.0%} of the time measured, so times "
            "may be longer than on a quiet one.",
            next_step="Stop the other programs and measure again. Paired differences suffer least.",
        )


def _is_busy(window: CpuUse) -> bool:
    idle = window.cores - window.own_cores - window.other_cores
    noticeable = window.other_cores >= min(MIN_CORES, MIN_SHARE * window.cores)
    return noticeable and (window.other_cores >= MIN_SHARE * window.cores or idle < 1)
