"""The clips that a recipe trains on, and those that it holds out."""

from dataclasses import dataclass, field
from pathlib import Path

from asrbench.data.clip import Clip
from asrbench.data.dataset import NO_TRANSCRIPTS, load_dataset
from asrbench.data.spec import DatasetSpec
from asrbench.elastic.training.corpus import is_timed, words_of
from asrbench.elastic.training.recipe import Adaptation, Recipe, TrainingSet
from asrbench.errors import InputError


@dataclass
class Selection:
    #: A list of clips for each of the recipe's datasets.
    training: list[list[Clip]] = field(default_factory=list)
    held_out: list[Clip] = field(default_factory=list)
    fingerprints: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _needs_word_times(recipe: Recipe | Adaptation, spec: DatasetSpec) -> bool:
    constrained = isinstance(recipe, Recipe) and recipe.max_delay_ms is not None
    return constrained or (isinstance(spec, TrainingSet) and spec.splice > 0)


def select(recipe: Recipe | Adaptation, base_dir: Path) -> Selection:
    selection, problems = Selection(), []
    for spec in recipe.datasets:
        dataset = load_dataset(spec, base_dir, seed=recipe.seed)
        selection.fingerprints.append(dataset.fingerprint())
        selection.warnings += [w for w in dataset.warnings if not w.endswith(NO_TRANSCRIPTS)]
        place, usable = f"dataset {dataset.name}", list(dataset.clips)
        if isinstance(recipe, Recipe):
            usable = [c for c in usable if words_of(c) and c.duration_s <= recipe.max_clip_s]
            if skipped := len(dataset.clips) - len(usable):
                selection.warnings.append(
                    f"{place}: left out {skipped} clips that have no text or are longer than "
                    f"max_clip_s ({recipe.max_clip_s:g})"
                )
        clips: list[Clip] = []
        for clip in usable:
            held = clip.columns.get("speaker") in recipe.hold_out
            (selection.held_out if held else clips).append(clip)
        selection.training.append(clips)
        untimed = sum(not is_timed(clip) for clip in clips)
        if not clips:
            causes = "its text and max_clip_s" if isinstance(recipe, Recipe) else "hold_out"
            problems.append(f"{place}: no clip is left to train on. Check {causes}.")
        elif untimed and _needs_word_times(recipe, spec):
            if untimed == len(clips):
                problems.append(
                    f"{place}: splice and max_delay_ms need word times, and it has none. "
                    "Add them with `asrbench align`."
                )
            selection.warnings.append(
                f"{place}: {untimed} clips have no word times, so are used whole and unconstrained"
            )
    found = {clip.columns["speaker"] for clip in selection.held_out}
    if missing := sorted(set(recipe.hold_out) - found):
        problems.append(f"hold_out: no dataset has the speaker {', '.join(missing)}")
    if problems:
        raise InputError(*problems)
    return selection
