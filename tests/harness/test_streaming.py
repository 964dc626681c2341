import threading

import numpy as np
import pytest
from pytest import approx

import asrbench
from asrbench import Adapter, Decoding
from asrbench.runner.worker import pacer

SENTENCE = [
    {"word": "alpha", "start": 0.0, "end": 0.35},
    {"word": "bravo", "start": 0.4, "end": 0.9},
]

COUNTING = """
class Counting(Adapter):
    '''Takes `cost` for each chunk, and shows one more word after each of the chunks in `at`.'''
    lookahead_ms = 40

    def stream(self, chunks, emit, decoding):
        words = []
        for index, chunk in enumerate(chunks):
            time.sleep(self.options["cost"])
            if index in self.options.get("at", [index]):
                words.append(WORDS[len(words) % len(WORDS)])
            emit(" ".join(words))
        time.sleep(0.005)
        return " ".join(words)
"""


def stream(world, options, source=COUNTING, **spec):
    world.adapters(source, fake_clock=True)
    measure = {"streaming": {"chunk_ms": [200], **spec}}
    return world.run([("Counting", {"options": options})], measure).report


def test_known_delays_come_back_exactly(world):
    world.clips([1.1] * 2, text=["alpha bravo"] * 2, words=[SENTENCE] * 2)
    (row,) = stream(world, {"cost": 0.03, "at": [1, 4]}, paced_audio_s=2).streaming
    assert (row.first_token_ms.n, row.first_token_ms.median) == (2, approx(30))
    assert (row.paced_chunks, row.chunks_without_token) == (6, 4)
    for figures in row, row.paced:
        assert figures.word_delay_ms.median == approx((80 + 130) / 2)
        assert figures.time_to_first_word_ms.median == approx(430)
        assert figures.final_delay_ms.median == approx(35)
        assert figures.compute_rtf == approx(0.185 / 1.1)
        assert (figures.words_matched, figures.wer, figures.revised_partials) == (100, 0, 0)
    assert (row.clock, row.keeps_up, row.lookahead_ms) == ("replay", True, 40)


def test_nothing_is_replayed_if_every_clip_was_paced(world):
    world.clips([1] * 3)
    (row,) = stream(world, {"cost": 0.01}).streaming
    assert [s["clock"] for s in world.lines("stream") if "role" not in s] == ["paced"] * 3
    assert (row.clock, row.clips) == ("paced", 3)


def test_a_replay_that_was_cut_short_gives_way_to_the_paced_clips(world):
    world.clips([1] * 4)
    stream(world, {"cost": 0.01}, paced_audio_s=3)
    log = world.out / "samples.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-3]))
    (row,) = asrbench.load(world.out).report.streaming
    assert (row.clock, row.clips) == ("paced", 3)


def test_a_backlog_counts_on_both_clocks(world):
    world.clips([1] * 2)
    (row,) = stream(world, {"cost": 0.3}, paced_audio_s=1).streaming
    assert row.clock == "replay"
    assert row.first_token_ms.median == approx(500)  # 300, 400, 500, 600 and 700
    assert row.final_delay_ms.median == row.paced.final_delay_ms.median == approx(705)
    assert row.keeps_up is False


def test_an_engine_that_cannot_keep_up_gets_a_bounded_sample(world):
    world.clips([20] * 30)
    report = stream(world, {"cost": 1})
    (row,) = report.streaming
    assert len([s for s in world.lines("stream") if "role" not in s]) == 1
    assert (row.keeps_up, row.wer, report.status) == (False, None, "complete")
    assert row.first_token_ms.p95 > 9000
    assert "cannot keep up" in report.warnings[0].cause


def test_no_token_is_no_delay_rather_than_zero(world):
    world.clips([1])
    (row,) = stream(world, {"cost": 0.01, "at": []}).streaming
    assert (row.first_token_ms.n, row.first_token_ms.median) == (0, None)
    assert (row.chunks_without_token, row.wer) == (5, 100)


def test_systems_share_the_paced_clips_and_replay_covers_all(world):
    world.clips([1] * 8)
    world.adapters(COUNTING, fake_clock=True)
    systems = [("Counting", {"name": name, "options": {"cost": 0.01}}) for name in "ab"]
    measure = {"streaming": {"chunk_ms": [500], "paced_audio_s": 3}}
    rows = world.run([*systems, "Right"], measure).report.streaming
    paced = [s for s in world.lines("stream") if s["clock"] == "paced"]
    a, b = ({s["clips"][0] for s in paced if s["system"] == name} for name in "ab")
    assert a == b and len(a) == 3
    assert [row.clips for row in rows] == [8, 8, 0]
    assert rows[2].reasons["row"].startswith("not applicable")


def test_a_late_answer_counts_from_the_audio_that_it_covers(world):
    world.clips([2] * 2)
    source = """
        class Counting(Adapter):
            def stream(self, chunks, emit, decoding):
                text = ""
                for index, chunk in enumerate(chunks):
                    time.sleep(0.1)
                    if index >= 3:
                        text += " word"
                        emit(text, heard_s=0.2 * (index - 2))
                return text
        """
    (row,) = stream(world, {}, source, paced_audio_s=2).streaming
    assert row.first_token_ms.median == approx(700)
    assert (row.clock, row.compute_rtf) == ("paced", None)


def test_the_endpoint_counts_from_the_last_word(world):
    world.clips([1], text=["alpha bravo"], words=[SENTENCE])
    source = """
        class Counting(Adapter):
            def stream(self, chunks, emit, decoding):
                quiet = 0
                for chunk in chunks:
                    quiet += not chunk.any()
                    emit("alpha bravo", final=quiet == 3)
                return "alpha bravo"
        """
    (row,) = stream(world, {}, source, trailing_silence_s=1).streaming
    assert row.endpoint_delay_ms.median == approx(700)
    assert (row.endpoints_missed, row.speech_end, row.clips) == (0, "last word", 1)


def test_a_stream_that_stops_reading_has_failed(world):
    world.clips([1, 1, 8])
    source = """
        class Counting(Adapter):
            def stream(self, chunks, emit, decoding):
                for index, chunk in enumerate(chunks):
                    if index == 9:
                        break
                return "alpha"
        """
    report = stream(world, {}, source)
    (row,), (failure,) = report.streaming, report.failures
    assert (row.clips, row.failed, row.final_delay_ms.median) == (2, 1, approx(0, abs=1e-3))
    assert (failure.clips, report.status) == (["d/c2"], "incomplete")
    assert "returned before it had read all of the audio" in failure.message


def test_a_stream_may_end_in_the_silence_after_its_clip():
    class Endpointing(Adapter):
        def stream(self, chunks, emit, decoding):
            return next("done" for chunk in chunks if not chunk.any())

    audio = np.repeat(np.float32([1, 0]), 16_000)
    got = pacer.Pacer(Endpointing(), audio, 200, False, 10, silence_s=1).run(Decoding())
    assert (got["due"][-1], got["texts"]) == (1.2, ["done"])


QUEUEING = """
class Queueing(Adapter):
    '''Takes each chunk at once. Behind that it needs `cost` for each second, then `lag`.'''

    def load(self):
        self.asynchronous = self.options.get("declared", True)

    def stream(self, chunks, emit, decoding):
        start, done, pending, text = time.perf_counter(), 0, [], []

        def answer(until):
            while pending and pending[0][0] <= until:
                at, heard_s = pending.pop(0)
                if self.asynchronous or until == 1e9:
                    time.sleep(max(start + at - time.perf_counter(), 0))
                text.append("alpha")
                emit(" ".join(text), heard_s=heard_s if self.options["heard"] else None)

        for index, chunk in enumerate(chunks, 1):
            done = max(done, 0.2 * index) + 0.2 * self.options["cost"]
            pending.append((done + self.options["lag"], 0.2 * index))
            answer(0.2 * (index + self.asynchronous))
        answer(1e9)
        return " ".join(text)
"""


def test_backlog_is_judged_from_answers_and_a_constant_lag_is_none(world):
    world.clips([4] * 3)
    world.adapters(QUEUEING, fake_clock=True)
    engines = [(3, 0, True), (3, 0, False), (0.5, 12, True), (0.5, 12, False)]
    systems = [
        ("Queueing", {"name": f"s{n}", "options": {"cost": cost, "lag": lag, "heard": heard}})
        for n, (cost, lag, heard) in enumerate(engines)
    ]
    hidden = {"cost": 1.8, "lag": 0, "heard": False, "declared": False}
    systems.append(("Queueing", {"name": "hidden", "options": hidden}))
    rows = world.run(systems, {"streaming": {"chunk_ms": [200]}}).report.streaming
    assert [row.keeps_up for row in rows] == [False, False, True, True, False]
    assert [row.lag_growth for row in rows] == approx([2, 2, 0, 0, 0.8], abs=0.1)


def test_long_calls_are_paced_and_a_growing_backlog_stops_them(world):
    world.clips([1, 70, 80])
    world.adapters(QUEUEING, fake_clock=True)
    systems = [
        ("Queueing", {"name": f"x{cost}", "options": {"cost": cost, "lag": 0, "heard": True}})
        for cost in (0.95, 1.05, 3)
    ]
    quick, slow, stopped = world.run(systems, {"streaming": {"chunk_ms": [200]}}).report.streaming
    assert (quick.keeps_up, slow.keeps_up, stopped.keeps_up) == (True, False, False)
    assert (quick.paced_durations.clips, quick.paced_durations.max_s) == (2, 70)
    assert slow.lag_growth == approx(0.05, abs=0.001)
    assert stopped.conditions.durations.max_s == stopped.paced_durations.max_s == approx(16, abs=1)


def test_a_limited_sample_estimates_the_whole_dataset(world):
    world.clips([1] * 57 + [12] * 3)
    source = """
        class Counting(Adapter):
            def stream(self, chunks, emit, decoding):
                time.sleep(6 if len(list(chunks)) > 5 else 0.1)
                return "alpha"
        """
    world.adapters(source, fake_clock=True)
    datasets = [{"name": "d", "path": "data.jsonl", "limit": 6}]
    measure = {"streaming": {"chunk_ms": [200], "paced_audio_s": 13}}
    (row,) = world.run(["Counting"], measure, datasets=datasets).report.streaming
    assert row.compute_rtf == approx((57 * 0.1 + 3 * 6) / (57 + 36))
    assert (row.final_delay_ms.median, row.final_delay_ms.mean) == approx((100, 395))
    assert row.paced_durations.clips < row.conditions.durations.clips == 6


@pytest.mark.parametrize("seed", range(20))
def test_chunks_are_the_audio_and_follow_a_queue(monkeypatch, seed):
    rng, now = np.random.default_rng(seed), [0.0]
    monkeypatch.setattr(pacer.time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(pacer.time, "sleep", lambda s: now.__setitem__(0, now[0] + s))
    audio = rng.random(rng.integers(1, 60_000), dtype=np.float32)
    chunk_ms, fed, costs = int(rng.integers(7, 700)), [], []

    class Engine(Adapter):
        sample_rate = int(rng.choice([8_000, 11_025, 16_000]))

        def stream(self, chunks, emit, decoding):
            for chunk in chunks:
                fed.append(chunk)
                costs.append(rng.random() * chunk_ms / 600)
                now[0] += costs[-1]
                emit("x " * len(fed))
            return ""

    got = pacer.Pacer(Engine(), audio, chunk_ms, bool(seed % 2), 1e9).run(Decoding())
    assert np.array_equal(np.concatenate(fed), audio) and all(map(len, fed))
    done = 0
    for due, cost, emission in zip(got["due"], costs, got["emissions"][:-1], strict=True):
        done = max(done, due) + cost
        assert emission[0] == approx(done, abs=1e-6)
    assert got["due"][-1] == len(audio) / Engine.sample_rate


def test_an_answer_from_another_thread_needs_a_position():
    class Background(Adapter):
        def stream(self, chunks, emit, decoding):
            for _ in chunks:
                thread = threading.Thread(target=emit, args=["word"])
                thread.start()
                thread.join()
            return "word"

    got = pacer.Pacer(Background(), np.zeros(800, np.float32), 20, False, 10).run(Decoding())
    assert got["asynchronous"] and [emission[3] for emission in got["emissions"]] == [None, None]
