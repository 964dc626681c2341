"""The training loop."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from asrbench.data.clip import Clip
from asrbench.elastic import checkpoint
from asrbench.elastic.training.adaptation.examples import Examples
from asrbench.elastic.training.adaptation.method import FromPretrained, inherit
from asrbench.elastic.training.batches import Batch
from asrbench.elastic.training.corpus import store_audio
from asrbench.elastic.training.folder import Folder
from asrbench.elastic.training.processes import Processes
from asrbench.elastic.training.recipe import Adaptation, Recipe
from asrbench.elastic.training.scratch import FromScratch
from asrbench.elastic.training.selection import Selection
from asrbench.elastic.training.state import load_state, save_state
from asrbench.errors import AsrbenchError, InputError

LOG_EVERY = 50


class Trainer:
    """Sets a run up, or takes up an interrupted one. `track` may show the decoding's progress."""

    def __init__(
        self,
        recipe: Recipe | Adaptation,
        selection: Selection,
        out: Path,
        processes: Processes,
        resume: bool = False,
        track: Callable[[list[Clip]], Iterable[Clip]] = iter,
    ) -> None:
        if recipe.batch_size % processes.world:
            raise InputError(f"batch_size must be a multiple of the {processes.world} processes")
        if isinstance(recipe, Adaptation):
            recipe = inherit(recipe)
        self.recipe, self.processes, self.held_out = recipe, processes, selection.held_out
        self.folder = folder = Folder(out)
        if processes.rank == 0:
            folder.claim(recipe.settings() | {"set of clips": selection.fingerprints}, resume)
            if not folder.lengths.exists():
                store_audio(track(list(chain(*selection.training))), folder.audio, folder.lengths)
        processes.wait()
        torch.manual_seed(recipe.seed)
        self.method = (
            FromPretrained(recipe, selection, folder, processes)
            if isinstance(recipe, Adaptation)
            else FromScratch(recipe, selection, folder, processes)
        )
        self.model, self.objective = self.method.model, self.method.objective
        self.optimisers = self.method.optimisers
        self.step = 0
        if folder.state.exists():
            self.step = load_state(folder.state, self.objective, self.optimisers)
        #: The mean loss of the last logged steps, and the latest held-out error rates.
        self.loss: float | None = None
        self.wer: dict[str, float] = {}
        if processes.rank == 0:
            folder.rewind_log(self.step)

    def run(self) -> Iterator[int]:
        """Train to the end and write the checkpoint, yielding the count of steps after each."""
        recipe, processes = self.recipe, self.processes
        objective: nn.Module = self.objective
        if processes.world > 1:
            objective = nn.parallel.DistributedDataParallel(objective)
        cuda = processes.device.type == "cuda"
        steps = range(self.step, recipe.steps)
        loader = torch.utils.data.DataLoader(
            self.method.batches, None, sampler=steps, num_workers=int(cuda), pin_memory=cuda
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
                **self.method.record,
            }
            checkpoint.save(self.model, self.folder.checkpoint, training)
            self.folder.tidy()

    def _update(self, objective: nn.Module, batch: Batch | Examples) -> Tensor:
        recipe, device = self.recipe, self.processes.device
        torch.manual_seed(zlib.crc32(f"{recipe.seed} {self.step} {self.processes.rank}".encode()))
        warm = min(1, (self.step + 1) / (recipe.warmup_steps + 1))
        loss = objective(batch.to(device))
        loss.backward()
        nn.utils.clip_grad_norm_(self.objective.parameters(), self.method.max_gradient_norm)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = recipe.learning_rate * warm * (1 - self.step / recipe.steps)
            optimiser.step()
            optimiser.zero_grad()
        return loss.detach()

    def _record(self, loss: float, saving: bool) -> None:
        entry: dict[str, Any] = {"step": self.step, "loss": round(loss, 4)}
        if saving and self.held_out:
            entry["held_out_wer"] = self.wer = self.method.validate()
        self.folder.record(entry)
        if saving:
            save_state(self.folder.state, self.objective, self.optimisers, self.step)
