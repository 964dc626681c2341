"""Tells a dataset's format from its path, and hands it to that format's reader."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from asrbench.data.formats import audiofolder, lhotse, sphinx
from asrbench.data.reading import AUDIO_SUFFIXES, Reading, Row, walk
from asrbench.data.text import lines
from asrbench.data.transcripts.files import READERS, format_of, one_for_each_name, suffix_of
from asrbench.errors import InputError

_JSON = (".jsonl", ".json", ".ndjson", ".manifest")
_TABLES = (".csv", ".tsv")


def read_rows(reading: Reading) -> Iterator[Row]:
    spec = reading.spec
    path = reading.resolve(spec.path)
    if not path.exists():
        raise InputError(f"dataset {spec.name}: {path} does not exist")
    name: str
    if spec.format is not None:
        name = spec.format
    elif path.is_dir():
        name, path = _of_folder(path, reading)
    else:
        name = _of_file(path)
    splits = set()
    module = "recordings" if name in READERS else name
    for row in import_module(f"asrbench.data.formats.{module}").read(path, reading):
        splits.add(row.columns.get("split"))
        yield row
    if len(splits) > 1 and "split" not in spec.where and spec.include is None:
        names = sorted(filter(None, splits))
        reading.warnings.append(
            f"{path}: holds several splits ({', '.join(names)}), and all are used. "
            f"To keep one, say `where: {{split: {names[0]}}}`"
        )


def _suffix(file: Path) -> str:
    return f".{suffix_of(file)}"


def _of_file(path: Path) -> str:
    suffix = _suffix(path)
    if suffix in AUDIO_SUFFIXES:
        return "folder"
    if path.name in audiofolder.NAMES:
        return "audiofolder"
    if suffix == ".parquet":
        return "parquet"
    if suffix in (".fileids", ".transcription"):
        return "sphinx"
    if suffix == ".scp" or path.name in ("text", "segments"):
        return "kaldi"
    if path.name.endswith(".trans.txt"):
        return "librispeech"
    if suffix in (".xlsx", ".xls", ".ods", ".zip", ".tar", ".tgz"):
        raise InputError(f"{path}: unpack an archive first, and save a spreadsheet as 'CSV UTF-8'")
    if transcript := format_of(path):
        return transcript
    first = next(lines(path), (0, ""))[1]
    if suffix in _JSON or first.startswith("{"):
        return "lhotse" if lhotse.kind_of(path) else "jsonl"
    return "commonvoice" if {"client_id", "path", "sentence"} <= set(first.split("\t")) else "csv"


def _of_folder(folder: Path, reading: Reading) -> tuple[str, Path]:
    if (folder / "wav.scp").is_file():
        return "kaldi", folder
    if sphinx.listings(folder):
        return "sphinx", folder
    if (folder / "test.tsv").is_file() and _of_file(folder / "test.tsv") == "commonvoice":
        return "commonvoice", folder
    if lhotse.manifests(folder):
        return "lhotse", folder
    if audiofolder.metadata_files(folder):
        return "audiofolder", folder
    files = list(walk(folder))
    if any(file.name.endswith(".trans.txt") for file in files):
        return "librispeech", folder
    audio = {file.with_suffix("") for file in files if file.suffix.lower() in AUDIO_SUFFIXES}
    beside = (".txt", ".lab", ".textgrid")
    if any(file.suffix.lower() in beside and file.with_suffix("") in audio for file in files):
        return "folder", folder
    if not audio and any(_suffix(file) == ".parquet" for file in files):
        return "parquet", folder
    # Reading the audio alone would pass over the transcripts that these may hold.
    manifests = [
        file
        for file in files
        if _suffix(file) in (*_JSON, *_TABLES, ".scp", ".fileids")
        and file.with_suffix("") not in audio
    ]
    if len(manifests) == 1 and manifests[0].parent == folder:
        return _of_file(manifests[0]), manifests[0]
    if manifests:
        names = ", ".join(str(file.relative_to(folder)) for file in manifests[:8])
        raise InputError(
            f"dataset {reading.spec.name}: {folder} holds manifests ({names}). Give the path of "
            "one" + (", or say `format: folder` for the audio alone" if audio else "")
        )
    transcripts = one_for_each_name(files, READERS)
    if transcripts and not any({name, name.with_suffix("")} & audio for name in transcripts):
        return suffix_of(next(iter(transcripts.values()))), folder
    if not audio:
        raise InputError(f"dataset {reading.spec.name}: {folder} holds no audio and no manifest")
    return "folder", folder
