"""A training recipe: the data, the model and the budget."""

from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from asrbench.config.document import Document
from asrbench.config.problems import Place, problems_in
from asrbench.data.spec import DatasetSpec
from asrbench.elastic.config import ModelConfig, ParakeetConfig, Precision, Strict
from asrbench.elastic.packaged import packaged_checkpoints
from asrbench.errors import InputError

Share = Annotated[float, Field(ge=0, le=1)]
Change = Annotated[float, Field(ge=0, le=0.5)]


class TrainingSet(DatasetSpec):
    #: Its weight when an example's dataset is drawn.
    share: PositiveFloat = 1
    #: The share of its utterances that are made afresh, from runs of its words.
    splice: Share = 0


class Augment(Strict):
    """The most that each random change may be."""

    tempo: Change = 0.15
    warp: Change = 0.12
    gain_db: NonNegativeFloat = 12
    colour_db: NonNegativeFloat = 4
    #: The share of examples that get noise.
    noise: Share = 0.5
    snr_db: tuple[float, float] = (10, 35)
    time_masks_per_s: NonNegativeFloat = 1
    time_mask_ms: NonNegativeFloat = 80
    mel_masks: NonNegativeInt = 2
    #: As a share of the mel bands.
    mel_mask: Share = 0.2


class BaseRecipe(Strict):
    """What both kinds of recipe have."""

    #: Speakers that are not trained on, and whose WER is reported at each save.
    hold_out: tuple[str, ...] = ()
    seed: NonNegativeInt = 0
    steps: PositiveInt
    save_every: PositiveInt

    def settings(self) -> dict[str, Any]:
        """All but where the data lie, as JSON values."""
        places: Any = {"datasets": {"__all__": {"path"}}, "start_from": True}
        return self.model_dump(mode="json", exclude=places)

    def saves_at(self, step: int) -> bool:
        return step % self.save_every == 0 or step == self.steps


class Recipe(BaseRecipe):
    """A recipe that trains a small model from nothing."""

    datasets: list[TrainingSet] = Field(min_length=1)
    max_clip_s: PositiveFloat = 40
    #: The number of subword units. Without it the units are whole words.
    subwords: PositiveInt | None = None
    model: ModelConfig = ModelConfig()
    augment: Augment = Augment()
    steps: PositiveInt = 3000
    #: Examples in a step, over all processes. Utterances are joined to fill `example_s`.
    batch_size: PositiveInt = 32
    example_s: PositiveFloat = 6.5
    learning_rate: PositiveFloat = 0.008
    warmup_steps: NonNegativeInt = 200
    weight_decay: NonNegativeFloat = 0.2
    dropout: Change = 0.1
    ctc_weight: NonNegativeFloat = 0.3
    #: Constrained alignment: a word must be emitted between its start and this long after its end.
    max_delay_ms: NonNegativeInt | None = None
    save_every: PositiveInt = 1000


class Adaptation(BaseRecipe):
    """A recipe that starts from a pretrained Parakeet: one whose `model` has a `base`."""

    datasets: list[DatasetSpec] = Field(min_length=1)
    model: ParakeetConfig
    #: A checkpoint to go on from: a packaged one's name, or a path. It gives `model` its defaults.
    start_from: str | None = None
    dtype: Precision = "auto"
    steps: PositiveInt = 1000
    #: Examples in a step, over all processes. Clips are joined until they reach `example_s`.
    batch_size: PositiveInt = 2
    example_s: PositiveFloat = 5
    learning_rate: PositiveFloat = 0.0003
    warmup_steps: NonNegativeInt = 20
    #: The most by which an example's level is changed.
    gain_db: NonNegativeFloat = 6
    #: The most by which its speed, and so its pitch, is changed. The teacher hears the same.
    speed: Change = 0.1
    #: A token waits for the next chunk if less audio than this has been heard after it.
    heard_ms: NonNegativeInt = 0
    #: A token may come this much later than the teacher's, and then pays a penalty for each frame.
    free_delay_ms: NonNegativeInt = 80
    delay_penalty: NonNegativeFloat = 0.25
    #: The weight of the distance between a layer's output and the teacher's, and the share of the
    #: layers that it is taken in. Those above are left free to move a token to a later frame.
    hidden_weight: NonNegativeFloat = 40
    hidden_share: float = Field(default=1, gt=0, le=1)
    save_every: PositiveInt = 100


def load_recipe(path: Path) -> tuple[Recipe | Adaptation, Path]:
    """Return the recipe, and the folder that its datasets' paths are relative to."""
    documents = _lineage(path)
    values: dict[str, Any] = {}
    for document in reversed(documents):
        for key, value in document.data.items():
            both = isinstance(value, dict) and isinstance(values.get(key), dict)
            values[key] = values[key] | value if both else value
    values.pop("extends", None)
    model, kind = values.get("model"), cast(type[Recipe | Adaptation], Recipe)
    if isinstance(model, dict) and "base" in model:
        kind = Adaptation
        home = _source(documents, ("model", "base")).path.parent
        if model["base"] and (folder := home / Path(str(model["base"])).expanduser()).is_dir():
            model["base"] = str(folder.resolve())
        start = values.get("start_from")
        if isinstance(start, str) and start not in packaged_checkpoints():
            home = _source(documents, ("start_from",)).path.parent
            values["start_from"] = str(home.resolve() / Path(start).expanduser())
    messages = []
    for problem in problems_in(kind, values):
        source = _source(documents, problem.place)
        messages.append(f"{source.path}:{source.line(problem.place)}: {problem}")
    if messages:
        raise InputError(*messages)
    return kind.model_validate(values), _source(documents, ("datasets",)).path.parent


def _lineage(path: Path) -> list[Document]:
    """The file, then the one that it `extends`, and so on."""
    documents = [Document(path)]
    while True:
        last = documents[-1]
        if not isinstance(last.data, dict):
            raise InputError(f"{last.path}:1: expected a recipe, with a list of `datasets:`")
        if "extends" not in last.data:
            return documents
        base = last.path.parent / str(last.data["extends"])
        place = f"{last.path}:{last.line(('extends',))}: extends"
        if not base.is_file():
            raise InputError(f"{place}: there is no file {base}")
        if any(base.samefile(document.path) for document in documents):
            raise InputError(f"{place}: {base} leads back to this file")
        documents.append(Document(base))


def _source(documents: list[Document], place: Place) -> Document:
    """The file whose value stands at a place."""
    naming = [document for document in documents if place and place[0] in document.data]
    for document in naming:
        section = document.data[place[0]]
        if not isinstance(section, dict) or len(place) == 1 or place[1] in section:
            return document
    return documents[0]
