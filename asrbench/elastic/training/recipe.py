"""A training recipe: the data, the model and the budget."""

from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from asrbench.data.spec import DatasetSpec
from asrbench.elastic.config import ModelConfig, Strict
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


class Recipe(Strict):
    datasets: list[TrainingSet] = Field(min_length=1)
    #: Speakers that are not trained on, and whose WER is reported at each save.
    hold_out: tuple[str, ...] = ()
    max_clip_s: PositiveFloat = 40
    #: The number of subword units. Without it the units are whole words.
    subwords: PositiveInt | None = None
    model: ModelConfig = ModelConfig()
    augment: Augment = Augment()
    seed: NonNegativeInt = 0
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

    def saves_at(self, step: int) -> bool:
        return step % self.save_every == 0 or step == self.steps


def load_recipe(path: Path) -> tuple[Recipe, Path]:
    """Return the recipe, and the folder that its datasets' paths are relative to."""
    values, base_dir = _read(path, ())
    try:
        return Recipe.model_validate(values), base_dir
    except ValidationError as error:
        raise InputError(
            *(f"{path}: {'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        ) from None


def _read(path: Path, children: tuple[Path, ...]) -> tuple[dict[str, Any], Path]:
    if path.resolve() in children:
        raise InputError(f"{path}: extends leads back to this file")
    values = yaml.safe_load(path.read_bytes())
    if "extends" not in values:
        return values, path.parent
    base, base_dir = _read(path.parent / str(values.pop("extends")), (*children, path.resolve()))
    merged = base | values
    for key in values.keys() & base.keys():
        if isinstance(base[key], dict) and isinstance(values[key], dict):
            merged[key] = base[key] | values[key]
    return merged, path.parent if "datasets" in values else base_dir
