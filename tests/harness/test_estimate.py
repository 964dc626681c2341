from pytest import approx

from asrbench.measure.estimate import WORKER_S, estimates
from asrbench.measure.workload import workload
from asrbench.runner.job import Job

ENGINE = """
class Known(Right):
    beams = True

    def transcribe(self, audio, decoding):
        time.sleep(decoding.beam_size * sum(5 + len(clip) / 16_000 for clip in audio))
        return super().transcribe(audio, decoding)

    def stream(self, chunks, emit, decoding):
        return say(list(chunks)[0])
"""
MEASURE = {
    "rtf": {"repeats": 2},
    "beam": {"sizes": [1, 3]},
    "batch": {"sizes": [2], "repeats": 1},
    "streaming": {"chunk_ms": [500], "paced_audio_s": 4, "trailing_silence_s": 1},
}


def test_the_workload_and_the_estimate_match_a_run(world):
    world.clips([1, 2, 3, 4, 5])
    world.adapters(ENGINE, fake_clock=True)
    results = world.run(["Known"], MEASURE, warmup=3)
    job = Job.read(world.suite_path)
    work = workload(job, job.suite.systems[0], results.samples.engines["Known"].abilities)
    calls, streams = world.lines("call"), world.lines("stream")
    sent_s = sum(sum(s["audio_s"]) + s.get("silence_s", 0) for s in calls + streams)
    assert work.audio_s == approx(sent_s)
    assert work.workers == len(world.lines("loaded"))
    (estimate,) = estimates(job, ["Known"])
    spent_s = sum(c["seconds"] for c in calls)
    spent_s += sum(s["due"][-1] for s in streams if s["clock"] == "paced")
    assert estimate.seconds - work.workers * (estimate.load_s + WORKER_S) == approx(spent_s)
