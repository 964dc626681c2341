"""The training method that starts from a pretrained Parakeet."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any

import torch

from asrbench.data.clip import Clip
from asrbench.elastic import checkpoint
from asrbench.elastic.config import ParakeetConfig
from asrbench.elastic.packaged import find_checkpoint
from asrbench.elastic.parakeet.model import Parakeet
from asrbench.elastic.training.adaptation.calibration import calibrate
from asrbench.elastic.training.adaptation.examples import Epochs
from asrbench.elastic.training.adaptation.objective import Distillation, teach
from asrbench.elastic.training.corpus import samples_of, stored_lengths
from asrbench.elastic.training.folder import Folder
from asrbench.elastic.training.processes import Processes
from asrbench.elastic.training.recipe import Adaptation
from asrbench.elastic.training.selection import Selection
from asrbench.elastic.training.validation import held_out_wer
from asrbench.errors import InputError

#: The pieces of audio whose mean and variance a stream starts from.
PRIOR_PIECES = 200
CALIBRATION_EXAMPLES = 40


def inherit(recipe: Adaptation) -> Adaptation:
    """The recipe, with the settings of `start_from` for those of `model` that it leaves out."""
    if not recipe.start_from:
        return recipe
    theirs, given = _start(recipe.start_from)[0]["config"], recipe.model.model_fields_set
    _check_fit(theirs, recipe.model, ["base", *sorted(given & {"rank", "prefix"})])
    model = ParakeetConfig(**theirs | recipe.model.model_dump(include=given))
    return recipe.model_copy(update={"model": model})


def _start(name: str) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    return checkpoint.read(find_checkpoint(name, Path(), "start_from"))


def _check_fit(theirs: dict[str, Any], config: ParakeetConfig, keys: Sequence[str]) -> None:
    for key in keys:
        if (ours := getattr(config, key)) != theirs.get(key):
            raise InputError(
                f"start_from has the {key} {theirs.get(key)}, and model.{key} is {ours}"
            )


class FromPretrained:
    """Low-rank updates, learnt from the pretrained model's own output, so no text is needed."""

    max_gradient_norm = 1.0

    def __init__(
        self, recipe: Adaptation, selection: Selection, folder: Folder, processes: Processes
    ) -> None:
        self.held_out = selection.held_out
        self.model = Parakeet(recipe.model, torch.zeros(0, device=processes.device), recipe.dtype)
        lengths = stored_lengths(folder.lengths)
        self.batches = Epochs(recipe, folder.audio, lengths, processes.rank, processes.world)
        pieces = self.batches.pieces
        #: What the checkpoint's record of its training is to say, beside the recipe.
        self.record: dict[str, Any] = {}
        if recipe.start_from:
            header, weights = _start(recipe.start_from)
            _check_fit(header["config"], self.model.config, ["revision"])
            self.model.load_state_dict(weights)
            self.record["started_from"] = header["training"]
        elif not folder.state.exists():
            self._set_prior(Random(recipe.seed).sample(pieces, min(PRIOR_PIECES, len(pieces))))
            calibrate(self.model, self.batches.first(CALIBRATION_EXAMPLES).to(processes.device))
        self.objective = Distillation(self.model, recipe)
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(
                self.model.parameters(), betas=(0.9, 0.98), weight_decay=0, fused=True
            )
        ]

    def _set_prior(self, pieces: Sequence[slice]) -> None:
        front_end = self.model.front_end
        audio = (self.batches.samples(piece).to(self.model.like) for piece in pieces)
        moments = [torch.var_mean(front_end.raw_log_mels(front_end.pad(x)), 0) for x in audio]
        variances, means = zip(*moments, strict=True)
        front_end.variance.copy_(torch.stack(variances).mean(0))
        front_end.mean.copy_(torch.stack(means).mean(0))

    def validate(self) -> dict[str, float]:
        return held_out_wer(self.model, self.held_out, self._references)

    @cached_property
    def _references(self) -> list[str]:
        return [
            self._teacher_text(clip) if clip.text is None else clip.text for clip in self.held_out
        ]

    def _teacher_text(self, clip: Clip) -> str:
        samples = torch.tensor(samples_of(clip)).to(self.model.like)
        return teach(self.model, [samples]).beams[0].text()
