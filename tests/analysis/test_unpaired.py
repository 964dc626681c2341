"""Speed ratios across sittings, on noisy samples whose truth is known."""

import numpy as np
from msgspec.structs import replace

from asrbench.analysis.evidence import Offline
from asrbench.analysis.judgement import judge
from asrbench.metrics import METRICS
from asrbench.results.log import SampleLog
from asrbench.results.records import Call, End, Engine, Reference, Start
from asrbench.results.samples import Samples
from tests.report.logs import Made, make_log

TRIALS = 40


def resumed(seed):
    """Three equal systems on skewed clips. `late` is timed on a slower, drifting machine."""
    rng = np.random.default_rng(seed)
    systems = [
        Made(name, workers=rng.lognormal(0, 0.03, 3).tolist()) for name in ("base", "old", "late")
    ]
    whole = make_log(systems, datasets={"calls": rng.lognormal(1.5, 0.9, 40).tolist()})
    paces, anchors = 1.3 * rng.lognormal(0, 0.15, 3), rng.lognormal(0, 0.03, 3)

    def timed(call, pace=1.0, **more):
        return replace(call, seconds=call.seconds * float(pace * rng.lognormal(0, 0.05)), **more)

    log, calls = SampleLog(), whole.all(Call)
    log.extend([whole.run, *whole.all(Reference), Start(), *whole.all(Engine)])
    log.extend([timed(call) for call in calls if call.system != "late"] + [End(), Start()])
    for call in calls:
        pace = paces[call.repeat]
        if call.system == "late":
            log.append(timed(call, pace))
        elif call.system == "base" and rng.random() < 0.4:
            worker = anchors[call.repeat] / systems[0].workers[call.repeat]
            log.append(timed(call, pace * worker, role="anchor"))
    log.append(End())
    return Samples(log)


def test_an_interval_across_sittings_holds_the_truth():
    found = {"base": [], "old": []}
    for samples in map(resumed, range(TRIALS)):
        sides = {s.name: Offline(samples, s, samples.clips, 1) for s in samples.suite.systems}
        for name, own in found.items():
            own.append(judge(METRICS["rtf"], sides[name], sides["late"]).found)
    for own in found.values():
        assert np.mean([f.interval[0] <= 0 <= f.interval[1] for f in own]) >= 0.9
        assert abs(np.mean([f.change for f in own])) < 2
    # The machine's drift from pass to pass cancels against the anchor.
    assert np.median([np.ptp(f.interval) for f in found["base"]]) < 25
