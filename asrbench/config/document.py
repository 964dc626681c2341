"""A YAML file as plain data that can say which line each key is on."""

import re
from pathlib import Path
from typing import Any

import yaml

from asrbench.config.problems import Place
from asrbench.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 50
#: Counted with aliases expanded.
MAX_VALUES = 200_000

TAG = "tag:yaml.org,2002:"
#: YAML 1.2's scalars, so that `no`, `1:30`, `007` and `2027-01-02` stay text.
SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,99})",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}
#: Outside `options`, these keys' values are text even if they read `3.10`.
TEXT_KEYS = {"name", "path", "system", "dataset", "alignment_reference", "baseline", "python"}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {
        None: [(TAG + tag, re.compile(f"({pattern})$")) for tag, pattern in SCALARS.items()]
    }
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _fault(f"nested more than {MAX_DEPTH} deep", self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class Document:
    """A YAML file's `data`, and the line of each key."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._values = 0
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise InputError(f"{path}: over {MAX_BYTES:,} bytes. Is this really YAML?")
            loader = _Loader(content)
            self._root = loader.get_single_node()
            if self._root is None:
                raise InputError(f"{path}: the file is empty")
            self._inspect(self._root, 0, in_options=False)
            self.data: Any = loader.construct_document(self._root)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            raise InputError(_explain(path, error)) from None
        except yaml.YAMLError:
            raise InputError(f"{path}: this is not text. Save it as UTF-8.") from None
        except ValueError as error:  # such as `!!int x`
            raise InputError(f"{path}: {error}") from None

    def line(self, place: Place) -> int:
        """The line of a key, or of the nearest thing around it that is there."""
        node: Any = self._root
        line = node.start_mark.line
        for part in place:
            if isinstance(node, yaml.MappingNode):
                found = [pair for pair in node.value if pair[0].value == str(part)]
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                found = [(item, item) for item in node.value[part : part + 1]]
            else:
                break
            if not found:
                break
            key, node = found[-1]
            line = key.start_mark.line
        return line + 1

    def _inspect(self, node: yaml.Node, depth: int, in_options: bool) -> None:
        self._values += 1
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            limits = f"{MAX_DEPTH} levels or {MAX_VALUES:,} values"
            raise _fault(f"its aliases expand past {limits}", node.start_mark)
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                self._inspect(item, depth + 1, in_options)
        elif isinstance(node, yaml.MappingNode):
            seen: dict[str, int] = {}
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _fault("a key must be text; quote values that hold {", key.start_mark)
                if key.value in seen:
                    first = f"first on line {seen[key.value]}"
                    raise _fault(f"{key.value} is given twice ({first}); keep one", key.start_mark)
                seen[key.value] = key.start_mark.line + 1
                if key.value in TEXT_KEYS and not in_options and value.tag == TAG + "float":
                    value.tag = TAG + "str"
                self._inspect(value, depth + 1, in_options or key.value == "options")


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _explain(path: Path, error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or ""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "'\\t'" in problem:
        problem = "YAML allows no tabs here; use spaces"
    elif error.problem_mark and "\xa0" in (error.problem_mark.buffer or ""):
        problem += "; the file holds no-break spaces, so replace those with plain ones"
    elif "escape" in problem:
        problem += "; use single quotes or forward slashes"
    elif "mapping values are not allowed" in problem:
        problem += "; check the indentation, and quote text that holds ': '"
    elif error.context and error.context_mark:
        problem += f" ({error.context} from line {error.context_mark.line + 1})"
    return f"{path}:{line}: {problem}"
