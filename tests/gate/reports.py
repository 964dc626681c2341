"""Hand-built reports."""

from asrbench.results.report import Report, SystemInfo
from asrbench.results.rows import Conditions, Durations


def conditions(**changes):
    durations = Durations(
        clips=2, total_s=4, min_s=2, median_s=2, max_s=2, band_edges_s=[3], band_clips=[2, 0]
    )
    fields = {
        "boundary": "file-to-text",
        "durations": durations,
        "batch_size": 1,
        "beam_size": 1,
        "hardware": "a CPU",
        "warmup": "3 calls",
        "stages": [],
        "dtype": "float32",
        "normalizer": "basic",
        "decoding": {},
    }
    return Conditions(**fields | changes)


def report(systems=("a",), **fields):
    empty = {
        name: [] if str(field.annotation).startswith("list") else ""
        for name, field in Report.model_fields.items()
        if field.is_required()
    }
    infos = [SystemInfo(name=name, adapter="x", options={}, hardware="a CPU") for name in systems]
    return Report.model_construct(**empty | {"status": "complete", "systems": infos} | fields)
