"""Writes clips as a native manifest."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from asrbench.atomic import write_atomically
from asrbench.data.clip import Clip


def write_manifest(clips: Iterable[Clip], path: Path) -> None:
    """Audio paths are relative to the manifest. The clips' sources must be plain files."""
    folder = path.absolute().parent.resolve()
    lines = [json.dumps(_record(clip, folder), ensure_ascii=False) + "\n" for clip in clips]
    if path.is_file():  # it may be the dataset itself, which a full disk must not cost
        write_atomically(path.resolve(), "".join(lines))
    else:
        path.write_text("".join(lines), encoding="utf-8")


def _record(clip: Clip, folder: Path) -> dict[str, Any]:
    source = clip.source
    file = Path(source.path)
    is_segment = source.offset_s or source.duration_s is not None
    record = {
        "id": clip.id,
        "audio_filepath": os.path.relpath(file.parent.resolve() / file.name, folder),
        "offset": source.offset_s if is_segment else None,
        "duration": round(clip.duration_s, 7),
        "channel": source.channel,
        "text": clip.text,
        "language": clip.language,
        "words": [word._asdict() for word in clip.words] if clip.words else None,
        "entities": clip.entities or None,
        "nist_markup": clip.markup or None,
    }
    record |= {key: value for key, value in clip.columns.items() if key not in record}
    return {key: value for key, value in record.items() if value is not None}
