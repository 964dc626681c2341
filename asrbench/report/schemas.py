"""What is published from the models: the JSON Schemas, and the manual's table of metrics.

`python -m asrbench.report.schemas schemas` brings the copies in a checkout up to date.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from asrbench.atomic import write_atomically
from asrbench.metrics import BUDGET_METRICS, SELECTORS
from asrbench.results.report import Report
from asrbench.suite.model import Suite

SUITE_SCHEMA = "suite.schema.json"
_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schemas() -> dict[str, str]:
    """Each schema's file name and text."""
    found = {
        SUITE_SCHEMA: _suite(),
        "report.schema.json": Report.model_json_schema(mode="serialization"),
    }
    return {
        name: json.dumps({"$schema": _DIALECT, **schema}, indent=1, ensure_ascii=False) + "\n"
        for name, schema in found.items()
    }


def _suite() -> dict[str, Any]:
    """The model's schema, and the short forms that its validators take."""
    schema = Suite.model_json_schema()
    parts = schema["$defs"]
    names = {"type": "array", "items": {"enum": list(parts["Measures"]["properties"])}}
    parts["Measures"] = {"anyOf": [parts["Measures"], names]}
    parts["LoadSpec"]["properties"]["p95_ms"]["type"] = ["number", "string"]
    return schema


def metrics_table() -> str:
    lines = ["| Name | Is | Unit | Better | Select with | Gated unasked |", "|---" * 6 + "|"]
    for name, metric in BUDGET_METRICS.items():
        keys = dict.fromkeys(key for table in metric.tables for key in SELECTORS[table])
        selectors = ", ".join(f"`{key}`" for key in keys)
        cells = [f"`{name}`", metric.title, metric.unit, metric.better, selectors]
        if metric.kind != "delay" or "." not in name:
            lines.append(f"| {' | '.join([*cells, 'yes' * metric.gated])} |")
    return "\n".join(lines)


if __name__ == "__main__":
    page = Path(sys.argv[1]).parent / "docs" / "metrics.md"
    table = f"<!-- catalogue -->\n{metrics_table()}\n<!-- end -->"
    write_atomically(page, re.sub("(?s)<!-- catalogue.*end -->", table, page.read_text("utf-8")))
    for file_name, text in schemas().items():
        write_atomically(Path(sys.argv[1], file_name), text)
