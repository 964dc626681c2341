"""The training loop."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from asrbench.data.clip import Clip
from asrbench.elastic import checkpoint
from asrbench.elastic.model import Transducer
from asrbench.elastic.training.augment import augmented
from asrbench.elastic.training.batches import Batch, Batches, Pool
from asrbench.elastic.training.corpus import index_audio, learn_units, store_audio
from asrbench.elastic.training.folder import Folder
from asrbench.elastic.training.objective import Objective
from asrbench.elastic.training.optimiser import new_optimisers
from asrbench.elastic.training.processes import Processes
from asrbench.elastic.training.recipe import Augment, Recipe
from asrbench.elastic.training.selection import Selection
from asrbench.elastic.training.state import load_state, save_state
from asrbench.elastic.training.validation import held_out_wer
from asrbench.errors import AsrbenchError, InputError

LOG_EVERY = 50
MAX_GRADIENT_NORM = 5.0


class Trainer:
    """Sets a run up, or takes up an interrupted one. `track` may show the decoding's progress."""

    def __init__(
        self,
        recipe: Recipe,
        selection: Selection,
        out: Path,
        processes: Processes,
        resume: bool = False,
        track: Callable[[list[Clip]], Iterable[Clip]] = iter,
    ) -> None:
        if recipe.batch_size % processes.world:
            raise InputError(f"batch_size must be a multiple of the {processes.world} processes")
        self.recipe, self.processes, self.held_out = recipe, processes, selection.held_out
        self.folder = folder = Folder(out)
        clips = list(chain(*selection.training))
        vocabulary, tokens = learn_units(clips, recipe.subwords)
        if processes.rank == 0:
            folder.claim(recipe.settings() | {"set of clips": selection.fingerprints}, resume)
            if not folder.lengths.exists():
                store_audio(track(clips), folder.audio, folder.lengths)
        processes.wait()
        utterances = iter(index_audio(clips, folder.lengths, tokens))
        pools = [
            Pool(list(islice(utterances, len(part))), spec.splice)
            for part, spec in zip(selection.training, recipe.datasets, strict=True)
        ]
        self.batches = Batches(recipe, pools, folder.audio, processes.rank, processes.world)

        torch.manual_seed(recipe.seed)
        self.model = Transducer(recipe.model, vocabulary)
        self._set_feature_scale(Batches(recipe, pools, folder.audio)[0])
        self.objective = Objective(self.model, recipe).to(processes.device)
        self.optimisers = new_optimisers(self.objective, recipe.weight_decay)
        self.step = 0
        if folder.state.exists():
            self.step = load_state(folder.state, self.objective, self.optimisers)
        #: The mean loss of the last logged steps, and the latest held-out error rates.
        self.loss: float | None = None
        self.wer: dict[str, float] = {}
        if processes.rank == 0:
            folder.rewind_log(self.step)

    def _set_feature_scale(self, batch: Batch) -> None:
        """Fix the features' mean and scale now: an utterance's own would not be causal."""
        front_end = self.model.front_end
        features = augmented(front_end, batch, Augment(time_masks_per_s=0, mel_masks=0))
        inside = torch.arange(features.shape[1]) < batch.frames[:, None] * front_end.config.stride
        deviation, mean = torch.std_mean(features[inside], 0)
        front_end.mean.copy_(mean)
        front_end.scale.copy_(1 / deviation.clamp(min=0.1))

    def run(self) -> Iterator[int]:
        """Train to the end and write the checkpoint, yielding the count of steps after each."""
        recipe, processes = self.recipe, self.processes
        objective: nn.Module = self.objective
        if processes.world > 1:
            objective = nn.parallel.DistributedDataParallel(objective)
        cuda = processes.device.type == "cuda"
        steps = range(self.step, recipe.steps)
        loader = torch.utils.data.DataLoader(
            self.batches, None, sampler=steps, num_workers=int(cuda), pin_memory=cuda
        )
        losses = []
        for batch in loader:
            losses.append(self._update(objective, batch))
            self.step += 1
            saving = recipe.saves_at(self.step)
            if saving or self.step % LOG_EVERY == 0:
                self.loss = processes.mean(torch.stack(losses).mean())
                losses.clear()
                if not math.isfinite(self.loss):
                    raise AsrbenchError(
                        f"the loss diverged by step {self.step}: lower learning_rate"
                    )
                if processes.rank == 0:
                    self._record(self.loss, saving)
            yield self.step
        processes.wait()
        if processes.rank == 0:
            hardware = torch.cuda.get_device_name() if cuda else "cpu"
            training = {
                "recipe": recipe.settings(),
                "device": hardware,
                "processes": processes.world,
            }
            checkpoint.save(self.model, self.folder.checkpoint, training)
            self.folder.tidy()

    def _update(self, objective: nn.Module, batch: Batch) -> Tensor:
        recipe, device = self.recipe, self.processes.device
        torch.manual_seed(zlib.crc32(f"{recipe.seed} {self.step} {self.processes.rank}".encode()))
        warm = min(1, (self.step + 1) / (recipe.warmup_steps + 1))
        loss = objective(batch.to(device))
        loss.backward()
        nn.utils.clip_grad_norm_(self.objective.parameters(), MAX_GRADIENT_NORM)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = recipe.learning_rate * warm * (1 - self.step / recipe.steps)
            optimiser.step()
            optimiser.zero_grad()
        return loss.detach()

    def _record(self, loss: float, saving: bool) -> None:
        entry: dict[str, Any] = {"step": self.step, "loss": round(loss, 4)}
        if saving and self.held_out:
            entry["held_out_wer"] = self.wer = held_out_wer(self.model, self.held_out)
        self.folder.record(entry)
        if saving:
            save_state(self.folder.state, self.objective, self.optimisers, self.step)
