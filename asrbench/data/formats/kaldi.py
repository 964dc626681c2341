"""A Kaldi data directory: `wav.scp`, and optionally `text`, `segments`, `utt2spk` and more."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from asrbench.data.clip import Source
from asrbench.data.reading import Reading, Row
from asrbench.data.records import parse_channel
from asrbench.data.text import keyed_lines, seconds


def read(path: Path, reading: Reading) -> Iterator[Row]:
    folder = path if path.is_dir() else path.parent
    scp = path if path.suffix == ".scp" else folder / "wav.scp"

    def table(name: str) -> dict[str, tuple[int, str]]:
        file = folder / name
        return keyed_lines(file, reading.complain) if file.is_file() else {}

    recordings = _recordings(scp, reading)
    texts, speakers, genders = table("text"), table("utt2spk"), table("spk2gender")
    languages, durations = table("utt2lang"), table("utt2dur")
    segmented = (folder / "segments").is_file()
    listing = folder / "segments" if segmented else scp
    utterances = table("segments") if segmented else recordings
    for name, (line, entry) in utterances.items():
        try:
            if isinstance(entry, str):
                recording, source = _segment(entry, recordings)
            else:
                recording, source = name, entry
            row = Row(listing, line, name, source, recording=recording)
            if name in durations and not segmented:
                row.stated_s = seconds(durations[name][1], "its time in utt2dur")
        except ValueError as error:
            reading.complain(f"{listing}:{line}: {error}")
            continue
        if name in texts:
            row.text = texts[name][1]
        if name in languages:
            row.language = languages[name][1]
        if name in speakers:
            row.columns["speaker"] = speaker = speakers[name][1]
            if speaker in genders:
                row.columns["gender"] = genders[speaker][1]
        yield row
    for name, (line, _) in texts.items():
        if name not in utterances:
            reading.complain(f"{folder / 'text'}:{line}: {name!r} is not in {listing.name}")


def _recordings(scp: Path, reading: Reading) -> dict[str, tuple[int, Source]]:
    # Kaldi runs from the recipe's folder, and keeps its directories in `data/NAME` below that.
    above = scp.parents[:3]
    recipe = above[-1] if scp.parent.parent.name == "data" else scp.parent
    locate = reading.locator(*above)
    recordings = {}
    for name, (line, entry) in keyed_lines(scp, reading.complain).items():
        if entry.endswith("|"):
            recordings[name] = line, reading.command(entry[:-1].strip(), f"{scp}:{line}", recipe)
        elif not entry or re.search(r"\.ark:\d+$", entry):
            reading.complain(f"{scp}:{line}: expected an audio file or a command ending in |")
        else:
            recordings[name] = line, Source(locate(entry.strip('"') or entry))
    return recordings


def _segment(entry: str, recordings: dict[str, tuple[int, Source]]) -> tuple[str, Source]:
    fields = entry.split()
    if len(fields) not in (3, 4):
        raise ValueError("expected `utterance recording start end`")
    if fields[0] not in recordings:
        raise ValueError(f"the recording {fields[0]!r} is not in wav.scp")
    start = seconds(fields[1], "start")
    to_the_end = re.fullmatch(r"-1(\.0*)?", fields[2])
    return fields[0], replace(
        recordings[fields[0]][1],
        offset_s=start,
        duration_s=None if to_the_end else round(seconds(fields[2], "end") - start, 9),
        channel=parse_channel(fields[3]) if len(fields) == 4 else None,
    )
