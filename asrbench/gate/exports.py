"""A gate's result in the formats that CI systems read."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from rich.console import Group, RenderableType

from asrbench.atomic import write_atomically
from asrbench.gate import wording
from asrbench.gate.verdict import Check, GateResult
from asrbench.metrics import METRICS
from asrbench.report import markdown, terminal
from asrbench.report.blocks import printable

#: JUnit has no "undecided", and a skip fails no build.
_JUNIT = {
    "regression": "failure",
    "missing": "error",
    "inconclusive": "skipped",
    "skipped": "skipped",
}


def write_exports(result: GateResult, folder: Path) -> None:
    for name, content in {
        "gate.json": result.model_dump_json(indent=2),
        "summary.md": summary(result),
        "junit.xml": junit(result),
        "bencher.json": json.dumps(bencher(result), indent=2),
        "github-action-benchmark.json": json.dumps(action_benchmark(result), indent=2),
    }.items():
        write_atomically(folder / name, content + "\n")


def for_terminal(result: GateResult) -> RenderableType:
    """The verdict comes last, where the end of a CI log shows it."""
    colour = {"pass": "green", "inconclusive": "yellow"}.get(result.verdict, "red")
    return Group(
        *(terminal.text(line) for sides in result.sides for line in wording.describe(sides)),
        terminal.text(wording.conditions(result), "dim"),
        "",
        terminal.table(wording.table(result)),
        "",
        terminal.text(wording.headline(result), f"bold {colour}"),
        *map(terminal.text, wording.findings(result)),
    )


def summary(result: GateResult) -> str:
    return markdown.joined(
        f"## {markdown.escape(f'asrbench gate, {wording.headline(result)}')}",
        markdown.bullets(wording.findings(result)),
        markdown.table(wording.table(result)),
        "### The two sides" if result.sides else "",
        *(markdown.bullets(wording.describe(sides)) for sides in result.sides),
        markdown.paragraph(wording.conditions(result)) if result.conditions else "",
    )


def junit(result: GateResult) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name=printable(result.name), time=f"{result.seconds:.3f}"
    )

    def add(group: str, name: str, outcome: str | None, message: str) -> None:
        case = ElementTree.SubElement(
            suite, "testcase", classname=printable(group), name=printable(name)
        )
        detail = ElementTree.SubElement(case, outcome or "system-out")
        detail.text = printable(message)
        if outcome:
            detail.set("message", detail.text)

    for check in result.checks:
        message = f"{check.label} {wording.explain(check)}"
        add(check.system, check.label, _JUNIT.get(check.status), message)
    outcome, message = ("error", " ".join(result.failures)) if result.failures else (None, "")
    add(result.name, "every clip finished", outcome, message)
    counts = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in counts.items():
        suite.set(attribute, str(len(suite.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode()


def bencher(result: GateResult) -> dict[str, list[dict[str, Any]]]:
    """Bencher Metric Format 1: a benchmark for each system and place, with a measure per metric."""
    measures: dict[str, dict[str, dict[str, float]]] = {}
    for check, value in _measured(result):
        name = " / ".join(filter(None, [check.system, check.where]))
        measure = check.metric.replace("_", "-").replace(".", "-")
        measures.setdefault(name, {})[measure] = {"value": value}
    measures.setdefault(result.name, {})["failures"] = {"value": len(result.failures)}
    return {name: [{"measures": own}] for name, own in measures.items()}


def action_benchmark(result: GateResult) -> list[dict[str, Any]]:
    """For `customSmallerIsBetter`. The count of failures is always there: it refuses no entries."""
    entries = [_smaller_is_better(check, value) for check, value in _measured(result)]
    return [
        *entries,
        {"name": f"{result.name} / failures", "unit": "failures", "value": len(result.failures)},
    ]


def _smaller_is_better(check: Check, value: float) -> dict[str, Any]:
    metric, label = METRICS.get(check.metric), check.label
    unit: str = check.unit or ("RTF" if metric and metric.kind == "time" else "rate")
    if check.unit == "x":
        label = label.replace("audio_s_per_s", "batch_rtf").replace(
            "audio_hours_per_compute_hour", "fleet_rtf"
        )
        unit, value = "RTF", 1 / value
    elif metric and metric.better == "higher":
        label, value = f"{label}, shortfall", (100 if unit == "%" else 0) - value
    extra = f"Against the baseline, it {wording.explain(check)}"
    return {"name": f"{check.system} / {label}", "unit": unit, "value": value, "extra": extra}


def _measured(result: GateResult) -> Iterator[tuple[Check, float]]:
    """The candidate's figures. After a failure they cover only some clips, so there are none."""
    for check in [] if result.failures else result.checks:
        if check.candidate is not None:
            yield check, check.candidate
