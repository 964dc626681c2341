"""What a call costs when its shape is new to a warm worker. The timed figures leave this out."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median
from weakref import WeakKeyDictionary

from asrbench.data.bands import band_label, band_of
from asrbench.results.records import Call
from asrbench.results.report import Caution, Report
from asrbench.results.samples import Samples
from asrbench.suite.model import System

#: A cost is pointed out from this share of a call. A worker pays for a band once, and may pay for
#: a length at every call.
BAND_SHARE, LENGTH_SHARE = 1.0, 0.1
#: One reading of a band's cost on a busy machine is no surer than this.
BAND_NOISE_MS = 100

#: By system and beam size, then by worker and length of audio: a warm-up call and all after it.
Repeated = dict[tuple[str, int], dict[tuple[int, float], list[Call]]]
#: One scan of a large log serves every system.
_REPEATED: WeakKeyDictionary[Samples, Repeated] = WeakKeyDictionary()


def by_band(samples: Samples, system: System) -> dict[int, dict[str, float]]:
    """The `RtfRow` fields of each band: a discarded first call's time, less that of a repeat."""
    if samples not in _REPEATED:
        _REPEATED[samples] = _repeated(samples)
    by_length = _REPEATED[samples].get((system.name, system.beam_size), {})
    seen: dict[int, set[int]] = defaultdict(set)
    extra_ms: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for (worker, audio_s), (first, *later) in by_length.items():
        band = band_of(audio_s, samples.band_edges)
        steady = [call for call in later if call.role in ("warmup", "timed")]
        # A worker's very first call pays for more than its shape.
        if seen[worker] and steady:
            field = "new_length_ms" if band in seen[worker] else "new_band_ms"
            extra_ms[band][field].append(1000 * (first.seconds - steady[-1].seconds))
        seen[worker].add(band)
    return {band: {f: median(ms) for f, ms in own.items()} for band, own in extra_ms.items()}


def _repeated(samples: Samples) -> Repeated:
    found: Repeated = defaultdict(dict)
    for call in samples.log.all(Call):
        if call.measure == "offline" and call.worker not in samples.untimed:
            own, key = found[call.system, call.beam_size], (call.worker, call.audio_s[0])
            if key in own or call.role == "warmup":
                own.setdefault(key, []).append(call)
    return found


def cautions(report: Report) -> Iterator[Caution]:
    for system in report.systems:
        rows = [row for row in report.rtf if row.system == system.name and row.n]
        lengths, bands = {}, {}
        for row in rows:
            call_ms, label = sum(row.stage_ms.values()), band_label(row.band_s)
            if (row.new_length_ms or 0) > LENGTH_SHARE * call_ms:
                lengths[label] = f"{row.new_length_ms:,.0f} ms more at {label}"
            elif (row.new_band_ms or 0) > max(BAND_SHARE * call_ms, BAND_NOISE_MS):
                bands[label] = f"{row.new_band_ms:,.0f} ms more at {label}"
        if lengths:
            yield Caution(
                system=system.name,
                cause="Its times are for clip lengths that a worker has met before. A new length "
                f"takes {', '.join(lengths.values())}.",
                next_step="In production, pad clips to a few lengths, or expect that cost.",
            )
        if bands:
            yield Caution(
                system=system.name,
                cause="Its times are of the steady state. A warm worker's first clip in a band "
                f"takes {', '.join(bands.values())}.",
                next_step="In production, warm up on a clip of each band.",
            )
