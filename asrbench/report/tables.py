"""The lists of a Report as flat tables, at full precision: the pandas tables and the CSV files."""

import csv
import json
import re
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import pandas as pd
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from asrbench.report.portability import durations
from asrbench.results.report import Report
from asrbench.results.rows import Conditions, Durations

#: The start of a cell that a spreadsheet would run. It may also cut a line at a semicolon or tab.
_FORMULA = re.compile(r"^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])|(?<=[;\t\r\n])(?=[ \"]*[=+\-@])")
_LAST = ("reasons", "conditions")


def tables(report: Report) -> dict[str, pd.DataFrame]:
    """One table for each list of rows in the report, with its columns even if it is empty."""
    found = {}
    for name, field in Report.model_fields.items():
        kind = next(iter(get_args(field.annotation)), None)
        if get_origin(field.annotation) is list and kind and _is_model(kind):
            found[name] = _table(kind, getattr(report, name))
    return found


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    cells = table.astype(object).map(_inert)
    return cells.to_csv(index=False, lineterminator="\r\n", quoting=csv.QUOTE_MINIMAL)


def _inert(value: Any) -> Any:
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    if isinstance(value, str):
        return _FORMULA.sub("'", value)
    # `map` would turn a column of integers with gaps into floats.
    return str(value) if isinstance(value, int) else value


def _table(kind: type[BaseModel], rows: list[BaseModel]) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
    for name, values, dtype in _columns(kind, rows):
        columns.setdefault(name, pd.Series(values, dtype=dtype))
    return pd.DataFrame(columns)


def _columns(model: type[BaseModel], rows: list, prefix: str = "") -> Iterator[tuple]:
    """Each column's name, values and dtype. Nested names are dotted, except the conditions."""
    identity = [name for name in ("system", "dataset") if name in model.model_fields]
    for field in sorted(model.model_fields, key=lambda f: (f in _LAST) - (f in identity)):
        name, kind = prefix + field, _required(model.model_fields[field].annotation)
        values: list = [getattr(row, field, None) for row in rows]
        if kind is Durations:
            yield name, [value and durations(value) for value in values], object
        elif _is_model(kind):
            yield from _columns(kind, values, prefix if kind is Conditions else f"{name}.")
        elif get_origin(kind) is tuple and get_args(kind)[0] is float:
            for index, end in enumerate(("low", "high")):
                yield f"{name}.{end}", [value and value[index] for value in values], float
        elif kind == dict[str, float]:
            for key in dict.fromkeys(key for value in values for key in value or ()):
                yield f"{name}.{key}", [(value or {}).get(key) for value in values], float
        else:
            dtype = {float: float, int: "Int64", bool: "boolean"}.get(kind, object)
            yield name, to_jsonable_python(values), dtype


def _required(kind: Any) -> Any:
    """`X` for `X | None`."""
    if get_origin(kind) not in (Union, UnionType):
        return kind
    options = [option for option in get_args(kind) if option is not NoneType]
    return options[0] if len(options) == 1 else kind


def _is_model(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)
