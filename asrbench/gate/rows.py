"""A block as a small run of its own, for the figures that only a measurement itself can give."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec

from asrbench.gate.block import Block, paired
from asrbench.gate.questions import Pair, Question, Setting
from asrbench.measure.catalogue import MEASUREMENTS, Measurement
from asrbench.results.capacity_records import fleet_measure
from asrbench.results.log import SampleLog
from asrbench.results.records import Call, Engine, Loaded, Reference, Settings
from asrbench.results.rows import Row
from asrbench.results.samples import Samples
from asrbench.runner.bench import Bench
from asrbench.suite.model import Suite

#: The measurements that one side makes while the other waits, in workers of their own.
APART = ("throughput", "load")


def rows_of(block: Block, setting: Setting, table: str, log: SampleLog, pair: Pair) -> list[Row]:
    """Both sides' rows of a report's table, from a block's samples at one setting."""
    tables = block.rows.setdefault(setting, {})
    if table not in tables and setting in block.samples:
        calls = {(s.system, *s.clips): s for both in block.samples[setting] for s in both}
        own = _small_log(log, None, {key for sample in calls.values() for key in sample.clips})
        own.extend([msgspec.structs.replace(sample, repeat=0) for sample in calls.values()])
        tables[table] = _rows(table, own, pair)
    return tables.get(table, [])


def run_apart(bench: Bench, pair: Pair, block: Block, questions: Sequence[Question]) -> None:
    """Add a fleet's passes, or levels of load, to a block. The sides take turns to go first."""
    table, keys = questions[0].table, set(questions[0].clips)
    settings = sorted({question.setting for question in questions})
    job = bench.job
    suite = _only(job.suite, pair, table, settings, block.number)
    wanted = {id(job.clips[key]) for key in keys}
    datasets = [replace(d, clips=[c for c in d.clips if id(c) in wanted]) for d in job.datasets]
    launches = {n: replace(job.launches[n], system=suite.system(n)) for n in pair}
    log = _small_log(bench.log, suite, keys)
    known = len(log.unsaved)
    bench.retire()
    with Bench(replace(job, suite=suite, datasets=datasets, launches=launches), log) as own:
        own.carry_on({n: bench.engines[n] for n in (pair[::-1] if block.number % 2 else pair)}, ())
        _measurement(table).collect(own)
    bench.log.extend([record for record in log.unsaved[known:] if not isinstance(record, Loaded)])
    for name, text in own.printed.items():
        bench.printed.add(name, text)
    rows = {table: _rows(table, log, pair)}
    for setting in settings:
        block.rows[setting] = rows
        calls = [
            call for call in log.all(Call) if call.measure == fleet_measure(int(setting.level))
        ]
        block.samples[setting] = paired(calls, pair)


def _only(suite: Suite, pair: Pair, table: str, settings: Sequence[Setting], block: int) -> Suite:
    """The suite with only these levels or fleets, and other traffic in each block."""
    if table == "load":
        fields = {"streams": "streams", "requests_per_s": "requests"}
        only = {k: [s.level for s in settings if s.traffic == kind] for k, kind in fields.items()}
    else:
        only = {"workers": [s.level for s in settings]}
    measures = suite.measures(suite.system(pair.candidate))
    measures = measures.model_copy(update={table: getattr(measures, table).model_copy(update=only)})
    systems = [suite.system(name).model_copy(update={"measure": measures}) for name in pair]
    return suite.model_copy(update={"systems": systems, "seed": suite.seed + block})


def _small_log(log: SampleLog, suite: Suite | None, keys: Iterable[str]) -> SampleLog:
    """A log with no samples, of these clips alone."""
    stated = {key: getattr(suite, key) for key in suite.model_fields_set} if suite else {}
    own = SampleLog()
    own.append(msgspec.structs.replace(log.run, suite=stated or log.run.suite))
    own.extend([reference for reference in log.all(Reference) if reference.key in keys])
    own.extend([*log.all(Engine), *log.all(Loaded), *log.all(Settings)])
    return own


def _measurement(table: str) -> Measurement:
    return next(measurement for measurement in MEASUREMENTS if table in measurement.tables)


def _rows(table: str, log: SampleLog, pair: Pair) -> list[Row]:
    samples, make = Samples(log), _measurement(table).tables[table]
    return [row for name in pair for row in make(samples, samples.suite.system(name))]
