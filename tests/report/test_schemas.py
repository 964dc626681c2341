import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from asrbench.report.schemas import SUITE_SCHEMA, schemas
from asrbench.suite.model import Suite
from asrbench.suite.starter import starter
from tests.report.logs import EVERYTHING, Made, made

ROOT = Path(__file__).parents[2]
LEAST = {"datasets": [{"name": "a", "path": "a"}], "systems": [{"name": "a", "adapter": "a"}]}


def problems(name, value):
    schema = json.loads(schemas()[name])
    return [error.message for error in Draft202012Validator(schema).iter_errors(value)]


def test_the_published_schemas_are_current():
    for name, text in schemas().items():
        published = json.loads((ROOT / "schemas" / name).read_bytes())
        assert published == json.loads(text), "run: python -m asrbench.report.schemas schemas"
        Draft202012Validator.check_schema(published)


def test_a_report_matches_its_schema_and_needs_its_six_fields():
    report = json.loads(
        made(Made("a", fails=(1,)), Made("b"), measure=EVERYTHING)[0].model_dump_json()
    )
    assert not problems("report.schema.json", report)
    del report["rtf"][0]["conditions"]["hardware"]
    assert problems("report.schema.json", report) == ["'hardware' is a required property"]


def test_our_own_suites_match_the_schema():
    texts = [path.read_text(encoding="utf-8") for path in (ROOT / "suites").glob("*.yaml")]
    for text in [*texts, starter([], ROOT, "en", SUITE_SCHEMA)]:
        assert not problems(SUITE_SCHEMA, yaml.safe_load(text))


@pytest.mark.parametrize(
    "keys",
    [
        {"measure": ["rtf", "beam"]},
        {"measure": {"rtf": None, "load": {"streams": 4, "p95_ms": "1 s"}}},
        {"measure": {"throughput": {"workers": 2}}},
        {"budgets": [{"metric": "first_token_ms.p95", "max": "300 ms"}]},
        {"gate": {"metrics": ["rtf.p95"]}},
    ],
)
def test_an_editor_flags_no_short_form(keys):
    Suite.model_validate(LEAST | keys)
    assert not problems(SUITE_SCHEMA, LEAST | keys)


@pytest.mark.parametrize("keys", [{"warm_up": 3}, {"measure": ["speed"]}, {"warmup": -1}])
def test_an_editor_flags_mistakes(keys):
    assert problems(SUITE_SCHEMA, LEAST | keys)
