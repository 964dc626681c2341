"""The lists of a Report as flat tables, at full precision: the pandas tables and the CSV files."""

import json
from collections.abc import Iterator
from typing import Any, get_args, get_origin

import pandas as pd
from pydantic import BaseModel

from asrbench.results.report import Report


def tables(report: Report) -> dict[str, pd.DataFrame]:
    """One table for each list of rows in the report, with its columns even if it is empty."""
    found = {}
    for name, field in Report.model_fields.items():
        kind = next(iter(get_args(field.annotation)), None)
        if get_origin(field.annotation) is list and kind and issubclass(kind, BaseModel):
            rows = [dict(_cells(kind, row)) for row in getattr(report, name)]
            found[name] = pd.DataFrame(rows, columns=[column for column, _ in _cells(kind, None)])
    return found


def _cells(kind: type[BaseModel], row: Any) -> Iterator[tuple[str, Any]]:
    for name in kind.model_fields:
        value = getattr(row, name, None)
        yield name, json.dumps(value, default=str) if isinstance(value, BaseModel) else value
