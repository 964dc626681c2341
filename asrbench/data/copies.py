"""The degraded copies that `degrade` and `snr_db` add to a dataset."""

import re
from dataclasses import replace

from asrbench.data import audio
from asrbench.data.clip import Clip, Degradation, Source
from asrbench.data.headers import BadAudio
from asrbench.data.reading import AUDIO_SUFFIXES, Reading, walk
from asrbench.data.selection import seeded
from asrbench.data.spec import DegradeSpec
from asrbench.data.verification import verify


def with_copies(clips: list[Clip], reading: Reading, seed: int) -> list[Clip]:
    spec = reading.spec
    if not spec.degradations:
        return clips
    clean = {"degrade": "clean"}
    if any(wanted.snr_db is not None for wanted in spec.degradations):
        clean["snr"] = "clean"
    result = [replace(clip, columns=clip.columns | clean) for clip in clips if spec.keep_clean]
    for wanted in spec.degradations:
        result += _copies(clips, wanted, reading, seed)
    return result


def _copies(clips: list[Clip], wanted: DegradeSpec, reading: Reading, seed: int) -> list[Clip]:
    noises = _recordings(wanted.noise, "noise", reading) if wanted.noise else [None]
    reverb = wanted.reverb
    rooms = _recordings(reverb, "reverb", reading) if isinstance(reverb, str) else [reverb]
    if not (noises and rooms):
        return []
    columns = {"degrade": wanted.label}
    suffix = re.sub(r"[\s,]+", "_", wanted.label)
    if wanted.snr_db is not None:
        columns["snr"] = f"{wanted.snr_db:g} dB"
        if wanted == DegradeSpec(snr_db=wanted.snr_db):
            suffix = f"snr{wanted.snr_db:g}"
    copies = []
    for clip in clips:
        number = seeded(seed, clip.id)
        degradation = Degradation(
            seed=number,
            reverb=rooms[number // len(noises) % len(rooms)],
            noise=noises[number % len(noises)],
            snr_db=wanted.snr_db,
            codec=wanted.codec,
            kbps=wanted.bit_rate_kbps,
            phone=wanted.phone,
        )
        copies.append(
            replace(
                clip,
                id=f"{clip.id}~{suffix}",
                dataset=f"{clip.dataset} ({wanted.label})",
                copy_of=(clip.dataset, clip.id),
                source=replace(clip.source, degradation=degradation),
                columns=clip.columns | columns,
            )
        )
    return copies


def _recordings(typed: str, key: str, reading: Reading) -> list[str]:
    """An audio file, or those in a folder, each checked."""
    path = reading.resolve(typed)
    files = (
        [f for f in walk(path) if f.suffix.lower() in AUDIO_SUFFIXES] if path.is_dir() else [path]
    )
    place = f"dataset {reading.spec.name}"
    if not files:
        reading.complain(f"{place}: the {key} folder {path} holds no audio")
    for file in map(str, files):
        try:
            audio.probe(file)
            verify(file, [Source(file)], averaged=False)
            if not any(block[:, 0].any() for block in audio.blocks(file)):
                raise BadAudio("is silent")
        except BadAudio as fault:
            reading.problems.add(f"{place}: the {key} file {file} {fault}", str(fault))
    return [str(file) for file in files]
