"""The one way in which runs, the gate and `score` count errors."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from asrbench.data.languages import primary_language
from asrbench.data.markup import plain
from asrbench.scoring import own
from asrbench.scoring.choice import Referenced, Stated, asked
from asrbench.scoring.cores import in_pieces
from asrbench.scoring.counting import COUNTS, DETAILS, Expected, Rules
from asrbench.scoring.normalize import AUTO_VERSION, Normalizer, choose, leading_metric

#: The clips of one dataset in one language.
Part = tuple[str, str]


class Scorer:
    """Scores raw texts against a set of clips, by key.

    The references alone decide each part's normaliser and each dataset's leading metric, so every
    system gets the same. A user's own normaliser is run only if `base_dir` is given. Otherwise its
    texts must be in `normalized`, by the normaliser's name.
    """

    def __init__(
        self,
        clips: Mapping[str, Referenced],
        names: Mapping[str, str],
        keywords: Mapping[str, Sequence[str]] | None = None,
        *,
        auto_version: int = AUTO_VERSION,
        base_dir: Path | None = None,
        normalized: dict[str, dict[str, str]] | None = None,
    ) -> None:
        """`names` and `keywords` are by the suite's dataset."""
        self._clips, self.normalized = clips, normalized or {}
        texts: dict[Part, list[str]] = defaultdict(list)
        entries = {}
        for clip in clips.values():
            texts[clip.dataset, clip.language].append(_plain(clip))
            entries[clip.dataset] = clip.entry
        self.leading: dict[str, Literal["wer", "cer"]] = {
            name: leading_metric(t for part in texts if part[0] == name for t in texts[part])
            for name in entries
        }
        self._rules: dict[Part, Rules] = {}
        for (dataset, language), references in texts.items():
            name = names[entries[dataset]]
            normalizer = choose(name, language, references, auto_version)
            if own.is_own(name):
                function = own.load(name, base_dir) if base_dir else None
                known = self.normalized.setdefault(name, {})
                normalizer = own.OwnNormalizer(name, language, function, known)
            by_unit = normalizer.name == "spoken" and (
                primary_language(language) in ("zh", "yue", "ja", "ko")
                or leading_metric(references) == "cer"
            )
            phrases = (keywords or {}).get(dataset) or (keywords or {}).get(entries[dataset], ())
            self._rules[dataset, language] = Rules(normalizer, tuple(phrases), by_unit)
        self._expected: dict[str, Expected | None] = {}

    @classmethod
    def of(
        cls,
        suite: Stated,
        clips: Mapping[str, Referenced],
        keywords: Mapping[str, Sequence[str]] | None = None,
        base_dir: Path | None = None,
    ) -> "Scorer":
        """The scorer of a new run of a suite."""
        return cls(clips, asked(suite), keywords, base_dir=base_dir)

    @property
    def normalizers(self) -> dict[Part, str]:
        return {part: rules.normalizer.name for part, rules in self._rules.items()}

    def by_unit(self, key: str) -> bool:
        """The argument of `errors.characters` for this clip."""
        clip = self._clips[key]
        return self._rules[clip.dataset, clip.language].by_unit

    def refs(self, keys: Sequence[str]) -> list[str | None]:
        """The normalised references."""
        return [expected[1] if expected else None for expected in self._prepared(keys)]

    def count(
        self, keys: Iterable[str], texts: Iterable[str], *, char_kinds: bool = False
    ) -> pd.DataFrame:
        """A row for each raw text, with the `COUNTS`, which are 0 without a reference, and:

        `ref` and `hyp`, normalised, and `hyp` written as `ref` is wherever it is right; the word
        errors in `edits`; and for a long clip, its `stretches`. `speech_s`, `no_speech_s` and
        `keyword_s` are its seconds if its reference has words, has none, or has keywords to find.
        """
        keys, texts = list(keys), list(texts)
        expected = self._prepared(keys)
        counts = np.zeros((len(keys), len(COUNTS)), "int64")
        details = np.empty((len(DETAILS), len(keys)), object)
        seconds = np.fromiter((self._clips[key].duration_s for key in keys), float, len(keys))
        seconds *= np.fromiter(map(bool, expected), bool, len(keys))
        searched = np.zeros(len(keys))
        for part, rows in self._by_part(keys).items():
            rules, done = self._rules[part], 0
            searched[rows] = bool(rules.keywords)
            rules = replace(rules, char_kinds=True) if char_kinds else rules
            rows.sort(key=keys.__getitem__)
            columns = [expected[n] for n in rows], [texts[n] for n in rows]
            if type(rules.normalizer) is Normalizer:
                rules([("a b", "a b", (), False)], ["a c"])  # forks start with libraries loaded
                pieces = in_pieces(rules, *columns)
            else:
                pieces = iter([rules(*columns)])
            for numbers, objects in pieces:
                places = np.array(rows[done : done + len(numbers)])
                counts[places], done = numbers, done + len(numbers)
                for column, values in zip(details, zip(*objects, strict=True), strict=True):
                    column[places] = np.fromiter(values, object, len(places))
        frame = pd.DataFrame(counts, columns=COUNTS)
        for name, column in zip(DETAILS[: None if char_kinds else -1], details, strict=False):
            frame[name] = pd.Series(column, dtype=object)
        silent = seconds * frame["no_speech"]
        return frame.assign(
            speech_s=seconds - silent, no_speech_s=silent, keyword_s=seconds * searched
        )

    def _by_part(self, keys: Sequence[str]) -> dict[Part, list[int]]:
        rows = defaultdict(list)
        for row, clip in enumerate(map(self._clips.__getitem__, keys)):
            rows[clip.dataset, clip.language].append(row)
        return rows

    def _prepared(self, keys: Sequence[str]) -> list[Expected | None]:
        new = [key for key in dict.fromkeys(keys) if key not in self._expected]
        for part, rows in self._by_part(new).items():
            clips = [self._clips[new[row]] for row in rows]
            refs = self._rules[part].normalizer.each(list(map(_plain, clips)))
            for row, clip, ref in zip(rows, clips, refs, strict=True):
                known = clip.text or "", ref, clip.entities, clip.markup
                self._expected[new[row]] = None if clip.text is None else known
        return list(map(self._expected.__getitem__, keys))


def _plain(clip: Referenced) -> str:
    return plain(clip.text) if clip.text and clip.markup else clip.text or ""
