"""The six fields that make a figure portable, as text."""

from collections.abc import Sequence

from asrbench.data.bands import band_label, bands
from asrbench.report.numbers import counted, listed
from asrbench.results.rows import Conditions, Durations, Row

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


def overview(rows: Sequence[Row]) -> dict[str, str]:
    """The six fields of several rows at once, naming the systems where they differ."""
    rows = [row for row in rows if row.conditions.durations.clips] or rows
    fields = [(row.system, six(row.conditions)) for row in rows]
    found = {}
    for label in LABELS.values() if rows else ():
        values: dict[str, dict[str, None]] = {}
        for system, own in fields:
            values.setdefault(system, {})[own[label]] = None
        users: dict[str, list[str]] = {}
        for system, used in values.items():
            users.setdefault(_in_one(list(used)), []).append(system)
        *rare, (usual, _) = sorted(users.items(), key=lambda item: len(item[1]))
        named = [f"{value} [{listed(systems, 3)}]" for value, systems in rare]
        rest = f"{usual} [{users[usual][0] if len(users[usual]) == 1 else 'the rest'}]"
        found[label] = "; ".join([*named, rest]) if named else usual
    return found


def _in_one(values: list[str]) -> str:
    if len(values) == 1 or all(value.isdigit() for value in values):
        return ", ".join(sorted(values, key=lambda value: (len(value), value)))
    return "vary by row"
