"""A probe for each family of metrics. A new metric of the catalogue gets its family's."""

from asrbench.gate.probes.base import Context, Probe
from asrbench.gate.probes.delays import STREAM_DELAYS, DelayProbe
from asrbench.gate.probes.errors import ErrorProbe
from asrbench.gate.probes.figures import LoadProbe, MemoryProbe, RowProbe
from asrbench.gate.probes.times import TIMES, TimeProbe
from asrbench.gate.questions import Question, stem


def probe_for(question: Question, context: Context) -> Probe:
    """Where no probe pairs a metric clip by clip, it is read from each block's report rows."""
    metric = question.metric
    if metric.counts:
        return ErrorProbe(question, context)
    if metric.kind == "memory":
        return MemoryProbe(question, context)
    if stem(metric) in TIMES:
        return TimeProbe(question, context)
    if stem(metric) in STREAM_DELAYS:
        return DelayProbe(question, context)
    return (LoadProbe if question.table == "load" else RowProbe)(question, context)
