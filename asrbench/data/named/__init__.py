"""Standard sets by name, such as `librispeech:test-clean`, downloaded once into a cache."""

from asrbench.data.named import cache
from asrbench.data.named.hub import fleurs, hub_set, leaderboard
from asrbench.data.named.librispeech import LibriSpeech
from asrbench.data.spec import DatasetSpec
from asrbench.errors import InputError

SCHEMES = {"librispeech": LibriSpeech, "fleurs": fleurs, "leaderboard": leaderboard, "hf": hub_set}


def is_named(path: str) -> bool:
    scheme, colon, _ = path.partition(":")
    return bool(colon) and scheme in SCHEMES


def pending(spec: DatasetSpec) -> str | None:
    """What loading this dataset would download, if anything. It uses no network."""
    if not is_named(spec.path) or cache.holds(named := set_of(spec)):
        return None
    named.require()
    return f"the first run downloads {named.about} into {cache.folder_of(named)}"


def fetched(spec: DatasetSpec) -> DatasetSpec:
    """The dataset with a local path, after downloading it if it is named and not yet here."""
    if not is_named(spec.path):
        return spec
    named = set_of(spec)
    try:
        folder = cache.fetch(named)
    except InputError as error:
        raise InputError(f"dataset {spec.name}: {error}") from None
    found = {"path": str(folder / named.entry), "language": spec.language or named.language}
    return spec.model_copy(update=found)


def set_of(spec: DatasetSpec) -> cache.NamedSet:
    """The set that a named dataset stands for."""
    scheme, _, name = spec.path.partition(":")
    try:
        return SCHEMES[scheme](name.strip())
    except InputError as error:
        raise InputError(f"dataset {spec.name}: {error}") from None
