"""The six fields that make a figure portable, as text."""

from collections.abc import Sequence

from asrbench.data.bands import band_label, bands
from asrbench.report.numbers import counted, listed
from asrbench.results.rows import Conditions, Durations

LABELS = {
    "boundary": "Boundary",
    "durations": "Durations",
    "batch_size": "Batch size",
    "beam_size": "Beam size",
    "hardware": "Hardware",
    "warmup": "Warm-up",
}


def durations(clips: Durations) -> str:
    if not clips.clips:
        return "no clips"
    span = dict.fromkeys(f"{seconds:.1f}" for seconds in (clips.min_s or 0, clips.max_s or 0))
    median = f", median {clips.median_s:.1f} s" if len(span) > 1 else ""
    held = zip(bands(clips.band_edges_s), clips.band_clips, strict=True)
    by_band = ", ".join(f"{count:,} in {band_label(band)}" for band, count in held if count)
    return f"{counted(clips.clips, 'clip')} of {'-'.join(span)} s{median} ({by_band})"


def six(conditions: Conditions) -> dict[str, str]:
    """Each field's label and value."""
    values = {name: getattr(conditions, name) for name in LABELS}
    values["durations"] = durations(conditions.durations)
    return {LABELS[name]: str(value) for name, value in values.items()}


def quotable(claim: str, conditions: Conditions) -> str:
    """A claim with everything that it takes to reproduce it."""
    fields = six(conditions) | {"Precision": conditions.dtype, "Normaliser": conditions.normalizer}
    return f"{claim}. " + " ".join(f"{label}: {v}." for label, v in fields.items() if v)


def overview(rows: Sequence[tuple[str, Conditions]]) -> dict[str, list[str]]:
    """Each field's values over several systems' rows, naming the systems where they differ."""
    users: dict[str, dict[str, dict[str, None]]] = {label: {} for label in LABELS.values()}
    for system, conditions in rows:
        for label, value in six(conditions).items():
            users[label].setdefault(value, {})[system] = None
    everyone = len({system for system, _ in rows})
    return {
        label: [
            value if len(systems) == everyone else f"{value} [{listed(list(systems), 3)}]"
            for value, systems in values.items()
        ]
        for label, values in users.items()
        if values
    }
