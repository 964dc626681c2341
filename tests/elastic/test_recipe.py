from pathlib import Path

import pytest

from asrbench.adapters.elastic import PACKAGED
from asrbench.elastic import checkpoint
from asrbench.elastic.training.recipe import load_recipe
from asrbench.errors import InputError
from tests.elastic.models import SMALL

RECIPES = Path(__file__).parents[2] / "recipes"
BASELINES = [name for name in SMALL if name != "elastic"]


@pytest.mark.parametrize("name", ["parakeet", *SMALL])
def test_a_packaged_checkpoint_was_trained_by_the_recipe_of_its_name(name):
    used = checkpoint.read(PACKAGED / f"{name}.safetensors")[0]["training"]["recipe"]
    used["datasets"] = [dataset | {"path": "anywhere"} for dataset in used["datasets"]]
    recipe = load_recipe(RECIPES / f"{name}.yaml")[0]
    assert recipe.model_validate(used).settings() == recipe.settings()


def test_the_parakeets_baselines_share_one_budget():
    recipes = [load_recipe(path)[0] for path in (RECIPES / "parakeet-baselines").iterdir()]
    assert len({recipe.model for recipe in recipes}) == 5
    assert len({recipe.model_dump_json(exclude={"model"}) for recipe in recipes}) == 1


def test_the_baselines_share_one_budget():
    recipes = [load_recipe(RECIPES / f"{name}.yaml")[0] for name in BASELINES]
    rest = {recipe.model_dump_json(exclude={"model", "max_delay_ms"}) for recipe in recipes}
    assert (len(recipes), len(rest)) == (7, 1)


def test_extends_merges_sections_and_keeps_paths_relative_to_their_own_file(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(f"extends: {RECIPES / 'dedicated-160.yaml'}\nmodel: {{layers: 2}}\n")
    recipe, base_dir = load_recipe(path)
    assert (recipe.model.layers, recipe.model.chunk_ms) == (2, (160, 160))
    assert base_dir == RECIPES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: base.yaml\nstep: 5", r"mine.yaml:2: step: unknown key. Did you mean steps\?"),
        ("extends: base.yaml\nmodel: {dim: 64}", r"base.yaml:3: model.layers: must be greater"),
        ("extends: base.yaml\nmodel: {layers: 1, dim: 50}", "mine.yaml:2: model: dim .* multiple"),
        ("extends: mine.yaml", "leads back"),
        ("extends: gone.yaml", "mine.yaml:1: extends: there is no file"),
        ("- steps", "expected a recipe"),
        ("steps: 5", "datasets: is required"),
    ],
)
def test_a_problem_names_the_file_that_holds_it(tmp_path, text, message):
    (tmp_path / "base.yaml").write_text("datasets: [{name: a, path: a}]\nmodel:\n  layers: 0\n")
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "mine.yaml")
