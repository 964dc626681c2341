"""The six fields that make a figure portable, as text."""

from collections.abc import Mapping, Sequence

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
    own = f"{counted(clips.clips, 'clip')} of {'-'.join(span)} s{median} ({by_band})"
    return own + _sampled(clips)


def _sampled(clips: Durations) -> str:
    return ", from a sample of {:,} of {:,}".format(*clips.sampled) if clips.sampled else ""


def _range(rows: Sequence[Row]) -> str:
    """The durations of rows that each have their own."""
    each = [row.conditions.durations for row in rows]
    counts = dict.fromkeys(f"{end(own.clips for own in each):,}" for end in (min, max))
    low, high = min(own.min_s or 0 for own in each), max(own.max_s or 0 for own in each)
    edges = ", ".join(f"{edge:g}" for edge in each[0].band_edges_s)
    drawn = "".join(dict.fromkeys(map(_sampled, each)))
    lengths = f"{low:.1f}-{high:.1f} s (band edges {edges} s)"
    return f"{' to '.join(counts)} clips a row, of {lengths}{drawn}"


def six(conditions: Conditions) -> dict[str, str]:
    """Each field's label and value."""
    values = {name: getattr(conditions, name) for name in LABELS}
    values["durations"] = durations(conditions.durations)
    return {LABELS[name]: str(value) for name, value in values.items()}


def quotable(claim: str, conditions: Conditions) -> str:
    """A claim with everything that it takes to reproduce it."""
    fields = six(conditions) | {"Precision": conditions.dtype, "Normaliser": conditions.normalizer}
    return f"{claim}. {in_a_line(fields)}"


def overview(rows: Sequence[Row]) -> dict[str, str]:
    """The six fields of several rows at once, naming the systems where they differ."""
    rows = [row for row in rows if row.conditions.durations.clips] or rows
    fields = [(row.system, six(row.conditions)) for row in rows]
    found = {}
    for label in LABELS.values() if rows else ():
        values: dict[str, dict[str, None]] = {}
        for system, own in fields:
            values.setdefault(system, {})[own[label]] = None
        if label == LABELS["durations"] and any(len(used) > 1 for used in values.values()):
            found[label] = _range(rows)
            continue
        users: dict[str, list[str]] = {}
        for system, used in values.items():
            users.setdefault(_in_one(list(used)), []).append(system)
        *rare, (usual, _) = sorted(users.items(), key=lambda item: len(item[1]))
        named = [f"{value} [{listed(systems, 3)}]" for value, systems in rare]
        rest = f"{usual} [{users[usual][0] if len(users[usual]) == 1 else 'the rest'}]"
        found[label] = "; ".join([*named, rest]) if named else usual
    return found


def _in_one(values: list[str]) -> str:
    joint = ", " if all(value.isdigit() for value in values) else " or "
    return joint.join(sorted(values, key=lambda value: (len(value), value)))


def in_a_line(fields: Mapping[str, str | None]) -> str:
    return " ".join(f"{label}: {value}." for label, value in fields.items() if value)
