"""The commented suite that `asrbench init` writes."""

import json
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from asrbench.adapters import discovery
from asrbench.data import named
from asrbench.data.dataset import Dataset, load_dataset
from asrbench.data.languages import primary_language
from asrbench.data.spec import DatasetSpec
from asrbench.errors import InputError


class Engine(NamedTuple):
    name: str
    adapter: str
    model: str | None
    about: str
    #: The languages that it is offered for, if not all.
    languages: Collection[str] | None = None
    #: Too slow on a CPU for a first run to make every measurement.
    large: bool = False
    #: The option that names its model.
    option: str = "model"
    #: What a large one is measured by.
    measure: str = "[rtf]"


_ENGLISH = ("en",)
_PARAKEET = "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk".split()  # noqa: SIM905

#: The most accurate come first. Of those that share a name, the first that is installed is used.
ENGINES = (
    Engine(
        "parakeet",
        "transformers",
        "nvidia/parakeet-tdt-0.6b-v3",
        "Parakeet TDT on transformers",
        _PARAKEET,
        True,
    ),
    Engine(
        "parakeet",
        "onnx-asr",
        "nemo-parakeet-tdt-0.6b-v3",
        "Parakeet TDT on ONNX Runtime",
        _PARAKEET,
        True,
    ),
    Engine(
        "parakeet-live",
        "elastic",
        "parakeet",
        "Parakeet TDT, adapted to stream",
        _ENGLISH,
        True,
        "checkpoint",
        "{rtf: {}, streaming: {chunk_ms: [320]}}",
    ),
    Engine(
        "whisper-small", "whisper", "openai/whisper-small", "Whisper on transformers", None, True
    ),
    Engine("whisper-small", "faster-whisper", "small", "Whisper on CTranslate2", None, True),
    Engine("whisper-small", "whisper-cpp", "small", "Whisper on whisper.cpp", None, True),
    Engine("wav2vec2", "ctc", "facebook/wav2vec2-base-960h", "A CTC model", _ENGLISH, True),
    Engine("whisper-tiny", "whisper", "openai/whisper-tiny", "The smallest Whisper"),
    Engine("sphinx", "pocketsphinx", None, "PocketSphinx, whose model is packaged", _ENGLISH),
    Engine(
        "elastic", "elastic", None, "A packaged model that knows few words but the demo's", _ENGLISH
    ),
)

_SUITE = """\
# yaml-language-server: $schema={schema}
#
# `asrbench check --probe` estimates how long this suite takes, and `asrbench run` measures it.
# Paths are relative to this file.

# A run hears as many clips as fit, and estimates the whole dataset's figures from them.
# `--resume` refines it. Remove this line to hear every clip, however long that takes.
time_limit: 5min

datasets:
{datasets}

# A system's own `measure` replaces the suite's. It keeps a large model's first run short.
systems:
{systems}

  # Your own engine: a subclass of asrbench.Adapter. `asrbench adapters` lists those installed.
  # - {{name: mine, adapter: "./mine.py:Mine", threads: 2}}

language: {language}
boundary: file-to-text  # what is inside the timer; or array-to-text, model-only
normalizer: auto        # blind to formatting; or english, basic, leaderboard, none
warmup: auto            # discard calls until times settle; or give their number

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
    if not data and primary_language(language) != "en":
        raise InputError("the packaged speech is English. Name your own data for --language")
    entries, languages = [], set()
    for name, path in _names(data).items():
        spec = DatasetSpec.model_validate({"name": name, "path": str(path)})
        if named.is_named(spec.path):
            languages.add(named.set_of(spec).language or language)
            entries.append(_entry(name, spec.path, "the first run downloads it"))
            continue
        # Data that a run would refuse fails now.
        dataset = load_dataset(spec, Path.cwd(), language=language)
        languages |= {clip.language for clip in dataset.clips}
        relative = os.path.relpath(os.path.abspath(path), folder.resolve())  # noqa: PTH100
        entries.append(_dataset(Path(path if path.is_absolute() else relative), dataset))
    return _SUITE.format(
        schema=schema,
        datasets="\n".join(entries) or _DEMO,
        systems=_systems(not data, {primary_language(tag) for tag in languages}),
        language=_scalar(language),
        band="# production_band: [3, 10]" if data else "production_band: [0, 3]",
        clip_s=10 if data else 2,
        paced_s=30 if data else 5,
    )


def _names(data: Sequence[Path]) -> dict[str, Path]:
    """Each path, by a name of its own."""
    found: dict[str, Path] = {}
    for path in dict.fromkeys(path.expanduser() for path in data):
        whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
        stem = whole.name.partition(".")[0] if whole.is_file() else whole.name
        if named.is_named(str(path)):
            stem = re.sub(r"[:/@]", "-", str(path))
        names = [stem, f"{whole.parent.name}-{stem}", f"{stem}-{len(found) + 1}"]
        found[next(name for name in names if name and name not in found)] = path
    return found


def _dataset(path: Path, dataset: Dataset) -> str:
    clips = dataset.clips
    minutes = sum(clip.duration_s for clip in clips) / 60
    size = f"clips: {len(clips):,}; minutes: {minutes:,.1f}"
    return _entry(dataset.name, path.as_posix(), size)


def _entry(name: str, path: str, remark: str) -> str:
    return f"  - name: {_scalar(name)}\n    path: {_scalar(path)}  # {remark}"


def _systems(demo: bool, languages: set[str]) -> str:
    """The engines that are installed and fit the data. The others are there as comments."""
    entries, offered, chosen = [], set(), set()
    for engine in ENGINES:
        if engine.languages and not languages <= set(engine.languages):
            continue
        adapter = discovery.find(engine.adapter, Path.cwd())
        download = "; downloads its model" if engine.model else ""
        try:
            discovery.require(adapter)
        except InputError:
            wanted, download = False, f'{download}; in a clone, pip install ".[{adapter.extra}]"'
        else:
            wanted = _fits(engine, demo) and engine.name not in chosen
        chosen |= {engine.name} if wanted else set()
        name = f"{engine.name}-{engine.adapter}" if engine.name in offered else engine.name
        offered.add(engine.name)
        options = f", options: {{{engine.option}: {engine.model}}}" if engine.model else ""
        options += f", measure: {engine.measure}" * engine.large
        entry = f"- {{name: {name}, adapter: {engine.adapter}{options}}}"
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
    if engine.adapter == "elastic" and not engine.model:
        return demo
    return not (demo and engine.model)


def _scalar(text: str) -> str:
    """Text as YAML, in quotes wherever it could be read as anything else."""
    plain = re.fullmatch(r"[\w./][\w./-]*", text) and yaml.safe_load(text) == text
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())
