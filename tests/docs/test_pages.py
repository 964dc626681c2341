import ast
import re

import pytest
import yaml

from asrbench.suite.model import Suite
from tests.docs.pages import PAGES, ROOT, blocks

BARE = {"datasets": [{"name": "d", "path": "d"}], "systems": [{"name": "s", "adapter": "s"}]}


def test_every_suite_in_the_manual_is_valid():
    examples = [yaml.safe_load(body) for page in PAGES for body in blocks(page, "yaml")]
    examples = [{"systems": keys} if isinstance(keys, list) else keys for keys in examples]
    suites = [keys for keys in examples if set(keys) & {"systems", "measure", "budgets", "gate"}]
    assert len(suites) >= 8
    for keys in suites:
        Suite.model_validate(BARE | keys)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_imports_run_one_way_as_the_architecture_says():
    rows = re.findall(r"^\| (`.*?`) \|", PAGES["architecture"].read_text(), re.M)
    order = [name for row in rows for name in re.findall(r"`(\w+)(?:/|\.py)`", row)]
    for path in (ROOT / "asrbench").rglob("*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and own not in ("__init__", "__main__"):
                for alias in node.names:
                    package, other, *_ = f"{node.module}.{alias.name}".split(".")
                    assert package != "asrbench" or order.index(other) <= order.index(own), path
