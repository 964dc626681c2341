"""Sets on the Hugging Face Hub: any that is in Parquet files, the leaderboard's, and FLEURS."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from asrbench.data.named.cache import NamedSet, unpack, verify
from asrbench.errors import InputError, MissingExtra, suggest

#: The branch where the Hub keeps its own Parquet copy of a set, as CONFIG/SPLIT/NNNN.parquet.
CONVERTED = "refs/convert/parquet"

_ENGLISH = "hf-audio/open-asr-leaderboard"
_LANGUAGES = "hf-audio/open-asr-leaderboard-multilingual-datasets"
#: Each name's repository, config, split and language.
LEADERBOARD = {
    **{
        config: (_ENGLISH, config, "test", "en")
        for config in (
            *("ami", "ami_cleaned", "earnings22", "gigaspeech", "gigaspeech_cleaned"),
            *("spgispeech", "voxpopuli", "voxpopuli_cleaned_aa"),
        )
    },
    "librispeech_clean": (_ENGLISH, "librispeech", "test.clean", "en"),
    "librispeech_other": (_ENGLISH, "librispeech", "test.other", "en"),
    **{
        f"{corpus}_{language}": (_LANGUAGES, f"{corpus}_{language}", "test", language)
        for corpus, languages in (
            ("fleurs", "de es fr it pt"),
            ("mcv", "de es fr it"),
            ("mls", "es fr it pt"),
        )
        for language in languages.split()
    },
}


def hub_set(typed: str) -> "HubSet":
    name, _, revision = typed.partition("@")
    parts = name.split("/")
    if len(parts) != 4 or not all(parts):
        raise InputError(f"write hf:OWNER/NAME/CONFIG/SPLIT, not hf:{typed}")
    return HubSet("/".join(parts[:2]), parts[2], parts[3], None, revision)


def leaderboard(typed: str) -> "HubSet":
    name, _, revision = typed.partition("@")
    if name not in LEADERBOARD:
        raise InputError(f"the leaderboard has no set {name!r}. {suggest(name, list(LEADERBOARD))}")
    return HubSet(*LEADERBOARD[name], revision)


def fleurs(typed: str) -> "Fleurs":
    name, _, revision = typed.partition("@")
    form = r"([a-z]{2,3}(?:_[a-z]{4})?_(?:[a-z]{2}|\d{3}))(?:/(test|dev|train))?"
    if not (match := re.fullmatch(form, name.lower().replace("-", "_"))):
        raise InputError(
            f"write a language and its region, as in fleurs:de_de or fleurs:es_419/dev, not {name}"
        )
    return Fleurs("google/fleurs", match[1], match[2] or "test", match[1], revision)


class HubSet(NamedSet):
    """One split of one config, pinned to the commit at which it is first used."""

    scheme = "hf"
    modules: tuple[str, ...] = ("huggingface_hub", "pyarrow")

    def __init__(
        self, repository: str, config: str, split: str, language: str | None, revision: str
    ) -> None:
        self.repository, self.config, self.split = repository, config, split
        self.language, self.revision = language, revision or None
        self.key = (self.scheme, *repository.split("/"), config, split)
        self.key += (revision,) if revision else ()
        at = f" at {revision}" if revision else ""
        self.about = f"{config}/{split} of {repository}{at} from the Hugging Face Hub"

    def require(self) -> None:
        for module in self.modules:
            if not find_spec(module):
                raise MissingExtra(module, "hub")

    def pin(self) -> dict[str, Any]:
        from huggingface_hub import HfApi

        with self._explained():
            info = HfApi().dataset_info(
                self.repository, revision=self.revision, files_metadata=True
            )
            info, names = self.choose(info)
        files = {file.rfilename: file.lfs and file.lfs.sha256 for file in info.siblings or ()}
        sha256 = {name: files[name] for name in names}
        return {"repository": self.repository, "revision": info.sha, "files": sha256}

    def choose(self, info: Any) -> tuple[Any, list[str]]:
        """The split's files, with the revision that has them."""
        from huggingface_hub import HfApi
        from huggingface_hub.errors import RevisionNotFoundError

        declared = _splits_on_card(info)
        names = _matching(info, declared.get(f"{self.config}/{self.split}", []))
        if names and all(name.endswith(".parquet") for name in names):
            return info, names
        if not self.revision:
            with suppress(RevisionNotFoundError):
                info = HfApi().dataset_info(
                    self.repository, revision=CONVERTED, files_metadata=True
                )
        if names := _matching(info, [f"{self.config}/{self.split}/*.parquet"]):
            return info, names
        folders = (name.rpartition("/")[0] for name in _matching(info, ["*/*/*.parquet"]))
        others = sorted({*declared, *folders} - {wanted := f"{self.config}/{self.split}"})
        hint = suggest(wanted, others) if others else ""
        raise InputError(f"{self.repository} has no Parquet files for {wanted}. {hint}".strip())

    def download(self, pin: dict[str, Any], scratch: Path, into: Path) -> None:
        from huggingface_hub import hf_hub_download

        for name, sha256 in pin["files"].items():
            with self._explained():
                hf_hub_download(
                    self.repository,
                    name,
                    repo_type="dataset",
                    revision=pin["revision"],
                    local_dir=scratch,
                )
            if sha256:
                verify(scratch / name, sha256)
        self.arrange([scratch / name for name in pin["files"]], into)

    def arrange(self, files: list[Path], into: Path) -> None:
        """Name the shards alike, so that they are read in order and as one split."""
        for number, file in enumerate(files):
            file.rename(into / f"{self.split}-{number:05}-of-{len(files):05}.parquet")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

        try:
            yield
        except InputError:
            raise
        except GatedRepoError:
            raise InputError(
                f"{self.repository} is gated. Accept its terms on its page, then: hf auth login"
            ) from None
        except RepositoryNotFoundError:
            raise InputError(
                f"the Hub has no dataset {self.repository}. If it is private: hf auth login"
            ) from None
        except (
            Exception
        ) as error:  # The client's errors are those of whichever HTTP library it has.
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"cannot download {self.about}: {reason}") from None


class Fleurs(HubSet):
    """FLEURS, whose repository has a table and an archive for each split."""

    scheme = "fleurs"
    modules = ("huggingface_hub",)
    entry = "manifest.jsonl"

    def choose(self, info: Any) -> tuple[Any, list[str]]:
        folder = f"data/{self.config}"
        names = [f"{folder}/{self.split}.tsv", f"{folder}/audio/{self.split}.tar.gz"]
        if len(_matching(info, names)) < len(names):
            codes = [name.split("/")[1] for name in _matching(info, ["data/*/test.tsv"])]
            raise InputError(f"FLEURS has no {self.config}. {suggest(self.config, codes)}")
        return info, names

    def arrange(self, files: list[Path], into: Path) -> None:
        table, archive = files
        unpack(archive, into)
        audio = {file.name: file.relative_to(into).as_posix() for file in into.rglob("*.wav")}
        with (into / self.entry).open("w", encoding="utf-8") as manifest:
            # Quotation marks in it are text, and its first cell names the sentence, not the clip.
            for line in filter(None, table.read_text(encoding="utf-8").split("\n")):
                _, name, _, text, *_, gender = line.split("\t")
                clip = {"id": Path(name).stem, "audio_filepath": audio.get(name, name)}
                print(json.dumps(clip | {"text": text, "gender": gender.lower()}), file=manifest)


def _splits_on_card(info: Any) -> dict[str, list[str]]:
    """The patterns of each CONFIG/SPLIT's files. Files that name no split are `train`."""
    splits: dict[str, list[str]] = {}
    for config in (info.card_data and info.card_data.get("configs")) or ():
        folder = f"{config['data_dir']}/" if config.get("data_dir") else ""
        for entry in _listed(config.get("data_files") or []):
            entry = entry if isinstance(entry, dict) else {"split": "train", "path": entry}
            name = f"{config['config_name']}/{entry.get('split')}"
            splits.setdefault(name, []).extend(folder + p for p in _listed(entry.get("path", [])))
    return splits


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _matching(info: Any, patterns: list[str]) -> list[str]:
    """`*` stays within a folder, unless the pattern has `**`."""
    return sorted(
        name
        for name in (file.rfilename for file in info.siblings or ())
        if any(
            fnmatchcase(name, p.replace("**/", "*"))
            and ("**" in p or p.count("/") == name.count("/"))
            for p in patterns
        )
    )
