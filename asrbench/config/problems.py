"""Pydantic's errors as sentences that name the key, the cause and the fix."""

from difflib import get_close_matches
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError

from asrbench.errors import suggest

Place = tuple[str | int, ...]

EXPECTED = {
    "model_type": "keys with values",
    "dict_type": "keys with values",
    "list_type": "a list, such as [a, b]",
    "tuple_type": "a list, such as [a, b]",
    "string_type": "text",
    "int_parsing": "a whole number, without a unit",
    "int_from_float": "a whole number",
    "int_type": "a whole number",
    "float_parsing": "a number with a decimal point and no unit",
    "float_type": "a number",
}


class Problem(NamedTuple):
    place: Place
    message: str

    def __str__(self) -> str:
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.place)
        return f"{key.lstrip('.')}: {self.message}" if key else self.message


def problems_in(model: type[BaseModel], data: Any) -> list[Problem]:
    """What is wrong with `data`. Values are never quoted, since one may be a pasted key."""
    try:
        model.model_validate(data)
    except ValidationError as invalid:
        found: dict[Place, str] = {}
        for error in invalid.errors():
            place = _place_in(data, error["loc"], missing=error["type"] == "missing")
            found.setdefault(place, _message(model, place, error))
        misspelt = {(*p[:-1], close) for p in found if (close := _meant(model, p))}
        return [Problem(*entry) for entry in found.items() if entry[0] not in misspelt]
    return []


def _place_in(data: Any, location: Place, missing: bool) -> Place:
    """Drop the parts of a location that name a branch of a union, not a key."""
    place = []
    for part in location:
        in_list = isinstance(data, list) and isinstance(part, int) and part < len(data)
        if in_list or (isinstance(data, dict) and part in data):
            data = data[part]
        elif isinstance(data, list) and part in data:  # a list of names, such as `measure: [rtf]`
            data = None
        elif not (missing and part == location[-1]):
            continue
        place.append(part)
    return tuple(place)


def _message(model: type[BaseModel], place: Place, error: Any) -> str:
    kind = error["type"]
    if kind == "extra_forbidden":
        known = _keys(model, place[:-1])
        return f"unknown key. {suggest(str(place[-1]), known)}" if known else "it takes no keys"
    if kind == "missing":
        return "is required"
    if kind in EXPECTED:
        return f"{'is empty; ' if error['input'] is None else ''}expected {EXPECTED[kind]}"
    if kind in ("too_short", "string_too_short") and not error["input"]:
        return "must not be empty"
    return error["msg"].removeprefix("Value error, ").replace("Input should", "must")


def _meant(model: type[BaseModel], place: Place) -> str | None:
    """The key that an unknown one is a misspelling of."""
    known = _keys(model, place[:-1])
    if not place or place[-1] in known:
        return None
    return next(iter(get_close_matches(str(place[-1]).lower(), known, 1)), None)


def _keys(model: type[BaseModel] | None, place: Place) -> list[str]:
    for part in place:
        if model and isinstance(part, str):
            field = model.model_fields.get(part)
            model = _model_in(field.annotation) if field else None
    return list(model.model_fields) if model else []


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
