"""The training method that starts from random weights."""

from itertools import chain, islice
from typing import Any

import torch

from asrbench.elastic.model import Transducer
from asrbench.elastic.training.augment import augmented
from asrbench.elastic.training.batches import Batch, Batches, Pool
from asrbench.elastic.training.corpus import index_audio, learn_units
from asrbench.elastic.training.folder import Folder
from asrbench.elastic.training.objective import Objective
from asrbench.elastic.training.optimiser import new_optimisers
from asrbench.elastic.training.processes import Processes
from asrbench.elastic.training.recipe import Augment, Recipe
from asrbench.elastic.training.selection import Selection
from asrbench.elastic.training.validation import held_out_wer


class FromScratch:
    """A small model, with a vocabulary of its own, learnt from transcribed clips."""

    max_gradient_norm = 5.0

    def __init__(
        self, recipe: Recipe, selection: Selection, folder: Folder, processes: Processes
    ) -> None:
        self.held_out = selection.held_out
        self.record: dict[str, Any] = {}
        clips = list(chain(*selection.training))
        vocabulary, tokens = learn_units(clips, recipe.subwords)
        utterances = iter(index_audio(clips, folder.lengths, tokens))
        pools = [
            Pool(list(islice(utterances, len(part))), spec.splice)
            for part, spec in zip(selection.training, recipe.datasets, strict=True)
        ]
        self.batches = Batches(recipe, pools, folder.audio, processes.rank, processes.world)
        self.model = Transducer(recipe.model, vocabulary)
        self._set_feature_scale(Batches(recipe, pools, folder.audio)[0])
        self.objective = Objective(self.model, recipe).to(processes.device)
        self.optimisers = new_optimisers(self.objective, recipe.weight_decay)

    def _set_feature_scale(self, batch: Batch) -> None:
        """Fix the features' mean and scale now: an utterance's own would not be causal."""
        front_end = self.model.front_end
        features = augmented(front_end, batch, Augment(time_masks_per_s=0, mel_masks=0))
        inside = torch.arange(features.shape[1]) < batch.frames[:, None] * front_end.config.stride
        deviation, mean = torch.std_mean(features[inside], 0)
        front_end.mean.copy_(mean)
        front_end.scale.copy_(1 / deviation.clamp(min=0.1))

    def validate(self) -> dict[str, float]:
        return held_out_wer(self.model, self.held_out, [clip.text or "" for clip in self.held_out])
