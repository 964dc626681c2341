"""`asrbench train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


def train(
    recipe: Annotated[Path, typer.Argument(help="A YAML recipe, such as recipes/elastic.yaml.")],
    out: Annotated[
        Path | None, typer.Option(help="The run's folder.  [default: checkpoints/RECIPE]")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the last save.")] = False,
    device: Annotated[Device, typer.Option(help="Where to train.")] = Device.auto,
) -> None:
    """Train the elastic model, or one of its baselines.

    For several processes: torchrun --nproc-per-node 2 -m asrbench train RECIPE
    """
    from importlib.util import find_spec

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from asrbench.adapters.elastic import Elastic
    from asrbench.elastic.training.recipe import load_recipe
    from asrbench.errors import MissingExtra
    from asrbench.mismatch import explaining_torchaudio

    plan, base_dir = load_recipe(recipe)
    for module in (
        *Elastic.requires,
        *(["sentencepiece"] if getattr(plan, "subwords", None) else []),
    ):
        if not find_spec(module):
            raise MissingExtra(module, "elastic")

    with explaining_torchaudio():
        from asrbench.elastic.training.processes import join
        from asrbench.elastic.training.selection import select
        from asrbench.elastic.training.trainer import Trainer

    selection = select(plan, base_dir)
    out = out or Path("checkpoints") / recipe.stem
    with join(device.value) as processes:
        console = Console(quiet=processes.rank > 0, markup=False, highlight=False, soft_wrap=True)
        for warning in selection.warnings:
            console.print(f"warning: {warning}")
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, refresh_per_second=2, transient=True) as progress:
            trainer = Trainer(
                plan,
                selection,
                out,
                processes,
                resume,
                lambda clips: progress.track(clips, description="Decoding"),
            )
            size = sum(weight.numel() for weight in trainer.model.parameters())
            console.print(
                f"Training {size / 1e6:.2f}M parameters on {processes.device.type}, "
                f"from step {trainer.step} of {plan.steps}"
            )
            task = progress.add_task("Training", total=plan.steps, completed=trainer.step)
            for step in trainer.run():
                progress.update(task, completed=step)
                if trainer.loss is not None:
                    progress.update(task, description=f"Loss {trainer.loss:.2f}")
                if plan.saves_at(step):
                    rates = ", ".join(f"{wer}% at {width}" for width, wer in trainer.wer.items())
                    held_out = f", held-out WER {rates}" if rates else ""
                    console.print(f"Step {step}: loss {trainer.loss:.2f}{held_out}")
        console.print(f"Wrote {trainer.folder.checkpoint}")
