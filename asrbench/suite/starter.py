"""The commented suite that `asrbench init` writes."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from asrbench.adapters import discovery
from asrbench.data.dataset import Dataset, load_dataset
from asrbench.data.languages import primary_language
from asrbench.data.spec import DatasetSpec
from asrbench.errors import InputError

#: A first run takes a sample of this many clips from a larger dataset.
FIRST_LIMIT = 40


class Engine(NamedTuple):
    name: str
    adapter: str
    model: str | None
    about: str
    english_only: bool = False


ENGINES = (
    Engine("sphinx", "pocketsphinx", None, "PocketSphinx, whose model is packaged", True),
    Engine(
        "elastic", "elastic", None, "A packaged model that knows few words but the demo's", True
    ),
    Engine("whisper-tiny", "whisper", "openai/whisper-tiny", "Whisper on transformers"),
    Engine("faster-tiny", "faster-whisper", "tiny", "Whisper on CTranslate2"),
    Engine("wav2vec2", "ctc", "facebook/wav2vec2-base-960h", "A CTC model on transformers", True),
)

_SUITE = """\
# yaml-language-server: $schema={schema}
#
# `asrbench check --probe` estimates how long this suite takes, and `asrbench run` measures it.
# Paths are relative to this file.

datasets:
{datasets}

systems:
{systems}

  # Your own engine: a subclass of asrbench.Adapter. `asrbench adapters` lists those installed.
  # - {{name: mine, adapter: "./mine.py:Mine", threads: 2}}

language: {language}
boundary: file-to-text  # what is inside the timer; or array-to-text, model-only
normalizer: auto        # english for English and basic otherwise; or none
warmup: 3               # calls discarded in each worker, at each setting

# The band that the report leads with. Left out, the one with the most audio.
{band}

# Manifest columns to break the error rate down by.
# slices: [speaker]

# Only the measurements named here are made.
measure:
  # Speed by clip length. The bands' edges are in seconds.
  # `precision: 2%` in place of `repeats` goes on until fresh workers agree that closely.
  rtf: {{bands: [3, 10, 30], repeats: 3}}
  # Throughput and memory, on the clips nearest to clip_s seconds.
  batch: {{sizes: [1, 2, 4, 8, 16], clip_s: {clip_s}}}
  # Delay. At each chunk size, paced_audio_s seconds are played in real time.
  streaming: {{chunk_ms: [200, 500, 1000], paced_audio_s: {paced_s}}}
  # Speed against errors, for engines that take a beam size.
  beam: {{sizes: [1, 2, 5]}}

# A run exits with 1 if it misses a budget.
# budgets:
#   - {{metric: rtf.p95, max: 0.5}}
"""

_DEMO = """\
  - {name: demo, path: "asrbench:demo"}  # packaged synthetic speech
  # Your own: a manifest, or a folder of audio with transcripts.
  # - {name: calls, path: calls.jsonl, limit: 100}"""

_QUICK_SPHINX = """\
- name: sphinx
    adapter: pocketsphinx
    # It is slow. Tighter pruning and fewer measurements keep a first run to about a minute.
    options: {config: {maxhmmpf: 2000, topn: 2, fwdflat: false}}
    measure: {rtf: {}, streaming: {chunk_ms: [500], paced_audio_s: 5}}"""


def starter(data: Sequence[Path], folder: Path, language: str, schema: str) -> str:
    """A suite to be saved in `folder`, on `data` or else on the packaged speech."""
    datasets = _load(data, folder, language)
    clips = [clip for dataset in datasets.values() for clip in dataset.clips]
    if not data and primary_language(language) != "en":
        raise InputError("the packaged speech is English. Name your own data for --language")
    english = all(primary_language(clip.language) == "en" for clip in clips)
    return _SUITE.format(
        schema=schema,
        datasets="\n".join(_dataset(path, d) for path, d in datasets.items()) or _DEMO,
        systems=_systems(demo=not data, english=english),
        language=_scalar(language),
        band="# production_band: [3, 10]" if data else "production_band: [0, 3]",
        clip_s=10 if data else 2,
        paced_s=30 if data else 5,
    )


def _load(data: Sequence[Path], folder: Path, language: str) -> dict[str, Dataset]:
    """Each dataset, by its path as the suite gives it. Data that a run would refuse fails now."""
    found: dict[str, Dataset] = {}
    for path in dict.fromkeys(path.expanduser() for path in data):
        whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
        stem = whole.name.partition(".")[0] if whole.is_file() else whole.name
        taken = {dataset.name for dataset in found.values()}
        names = [stem, f"{whole.parent.name}-{stem}", f"{stem}-{len(found) + 1}"]
        name = next(name for name in names if name and name not in taken)
        dataset = load_dataset(
            DatasetSpec.model_validate({"name": name, "path": str(path)}),
            Path.cwd(),
            language=language,
        )
        typed = path if path.is_absolute() else Path(os.path.relpath(whole, folder.resolve()))
        found[typed.as_posix()] = dataset
    return found


def _dataset(path: str, dataset: Dataset) -> str:
    clips = dataset.clips
    minutes = sum(clip.duration_s for clip in clips) / 60
    lines = [
        f"- name: {_scalar(dataset.name)}",
        f"  path: {_scalar(path)}  # clips: {len(clips):,}; minutes: {minutes:,.1f}",
    ]
    if len(clips) > FIRST_LIMIT:
        lines.append(f"  limit: {FIRST_LIMIT}  # a seeded sample of every length; remove for all")
    if any(clip.text for clip in clips) and not any(clip.words for clip in clips):
        lines.append("  # Word delay needs word times, which `asrbench align` adds to English.")
    return "\n".join(f"  {line}" for line in lines)


def _systems(demo: bool, english: bool) -> str:
    """The engines that are installed and fit the data. The others are there as comments."""
    entries, chosen = [], False
    for engine in ENGINES:
        if engine.english_only and not english:
            continue
        adapter = discovery.find(engine.adapter, Path.cwd())
        download = "; downloads its model" if engine.model else ""
        try:
            discovery.require(adapter)
        except InputError:
            wanted, download = False, f'{download}; in a clone, pip install ".[{adapter.extra}]"'
        else:
            wanted = _fits(engine, demo)
        chosen |= wanted
        options = f", options: {{model: {engine.model}}}" if engine.model else ""
        entry = f"- {{name: {engine.name}, adapter: {engine.adapter}{options}}}"
        if demo and engine.adapter == "pocketsphinx":
            entry = _QUICK_SPHINX
        entries.append(f"  # {engine.about}{download}.\n  {'' if wanted else '# '}{entry}")
    if not chosen:
        raise InputError(
            'no installed engine knows this language. In a clone, run: pip install ".[whisper]"'
        )
    entries += [
        f"  # A plugin that is installed.\n  # - {{name: {name}, adapter: {name}}}"
        for name in discovery.installed()
        if not discovery.locate(name, Path.cwd()).startswith("asrbench.")
    ]
    return "\n".join(entries)


def _fits(engine: Engine, demo: bool) -> bool:
    """The demo downloads nothing, and a small vocabulary is no use on other speech."""
    if engine.adapter == "elastic":
        return demo
    return not (demo and engine.model)


def _scalar(text: str) -> str:
    """Text as YAML, in quotes wherever it could be read as anything else."""
    plain = re.fullmatch(r"[\w./][\w./-]*", text) and yaml.safe_load(text) == text
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())
