import pytest
from pytest import approx

from asrbench import InputError

STAGED = """
class Staged(Adapter):
    stages = ("features", "forward", "search", "postprocess")
    calls = 0

    def load(self):
        time.sleep(7)

    def transcribe(self, audio, decoding):
        self.calls += 1
        time.sleep(5 if self.calls == 1 else 0.001)
        with self.stage("features"):
            time.sleep(0.01)
        with self.stage("search"):
            time.sleep(0.04)
            with self.stage("forward"):
                time.sleep(0.1 * len(audio[0]) / 16_000)
        with self.stage("postprocess"):
            time.sleep(0.002)
        return [say(clip) for clip in audio]
"""


@pytest.mark.parametrize(
    ("boundary", "seconds"),
    [
        ("file-to-text", 0.253),
        ("array-to-text", 0.253),
        ("model-only", 0.241),
        (["features", "forward"], 0.211),
    ],
)
def test_known_delays_come_back_exactly(world, boundary, seconds):
    world.clips([2, 2])
    world.adapters(STAGED, fake_clock=True)
    report = world.run(["Staged"], {"rtf": {"repeats": 2}}, boundary=boundary).report
    row, system = report.rtf[0], report.systems[0]
    assert (row.n, row.clips, row.wer) == (4, 2, 0)
    assert row.median == row.p95 == approx(seconds / 2)
    assert row.stage_ms["forward"] == approx(200)
    assert sum(row.stage_ms.values()) == approx(1000 * seconds)
    assert system.workers == 2 and system.load_s >= 7
    assert system.first_call_s == approx(seconds + 4.999)


def test_decoding_is_inside_file_to_text_only(world):
    world.clips([1], rate=8_000)
    world.adapters(
        """
        from asrbench.runner.worker import timer
        decode, resample = timer.decode, timer.resample
        timer.decode = lambda *a: (time.sleep(0.03), decode(*a))[1]
        timer.resample = lambda *a: (time.sleep(0.02), resample(*a))[1]
        """,
        fake_clock=True,
    )
    row = world.run(["Right"], ["rtf"]).report.rtf[0]
    assert row.median == approx(0.05)
    assert row.stage_ms == approx({"audio_decode": 30, "resample": 20, "unmarked": 0})
    world.out = world.folder / "other"
    assert world.run(["Right"], ["rtf"], boundary="array-to-text").report.rtf[0].median == 0


def test_lazy_results_are_finished_inside_the_timer(world):
    world.clips([1])
    world.adapters(
        """
        class Lazy(Adapter):
            def transcribe(self, audio, decoding):
                def words():
                    time.sleep(0.1)
                    yield Word("alpha", 0.1, 0.6)
                time.sleep(0.2)
                yield Transcript("alpha", words())
        """,
        fake_clock=True,
    )
    assert world.run(["Lazy"], {"rtf": {"repeats": 1}}).report.rtf[0].median == approx(0.3)


def test_a_boundary_through_undeclared_stages_is_refused_before_any_call(world):
    world.clips([1])
    world.adapters(STAGED)
    with pytest.raises(InputError, match="system Right: the boundary leaves out features"):
        world.run(["Staged", "Right"], ["rtf"], boundary="model-only")
    assert not list(world.out.iterdir())


def test_bands_use_the_real_length_and_include_their_upper_edge(world):
    world.clips([3, 3.01, 31], rate=44_100, duration=[99, 1, 2])
    world.adapters(
        """
        class Fixed(Right):
            def transcribe(self, audio, decoding):
                time.sleep(0.6)
                return super().transcribe(audio, decoding)
        """,
        fake_clock=True,
    )
    rows = world.run(["Fixed"], {"rtf": {"repeats": 1}}).report.rtf
    assert [row.band_s for row in rows] == [(0, 3), (3, 10), (10, 30), (30, None)]
    assert [row.median for row in rows] == [approx(0.2), approx(0.6 / 3.01), None, approx(0.6 / 31)]
    assert rows[2].reasons == {"row": "no clips in this band"}
    assert rows[0].p95_rough and rows[0].p95_interval is None


def test_each_beam_is_warmed_up_and_the_default_one_is_measured_once(world):
    world.clips([1, 1, 4], speaker=["x", "y", "y"])
    world.adapters(
        """
        class Beams(Adapter):
            beams = True
            seen = set()

            def transcribe(self, audio, decoding):
                beam = decoding.beam_size
                time.sleep(0.1 * beam * len(audio[0]) / 16_000 if beam in self.seen else 9)
                self.seen.add(beam)
                return ["wrong" if beam == 1 and number(audio[0]) == 0 else say(audio[0])]
        """,
        fake_clock=True,
    )
    measure = {"rtf": {"repeats": 1}, "beam": {"sizes": [1, 4]}}
    results = world.run(["Beams", "Right"], measure, slices=["speaker"])
    rows = {(r.system, r.beam_size, r.slice): r for r in results.report.beam}
    assert rows["Beams", 4, "all"].rtf == approx(0.4)
    assert [rows["Beams", b, "speaker=x"].wer for b in (1, 4)] == [100, 0]
    assert rows["Beams", 1, "band=3-10 s"].rtf == approx(0.1)
    assert rows["Beams", 4, "all"].conditions.beam_size == 4
    assert len(results.calls.query("system == 'Beams'")) == 6
    fixed = rows["Right", 4, "all"]
    assert fixed.rtf is None and fixed.conditions.beam_size == "not applicable"


def test_alignment_delay_is_reference_minus_model(world):
    world.clips([1], words=[[{"word": "Alpha,", "start": 0.2, "end": 0.5}]])
    world.adapters(
        """
        class Timed(Adapter):
            word_times = True
            def transcribe(self, audio, decoding):
                return [Transcript("alpha", [Word("alpha", 0.2, self.options["end"])])]
        """
    )
    systems = [("Timed", {"name": f"at {end}", "options": {"end": end}}) for end in (0.58, 0.45)]
    rows = world.run([*systems, "Right"], ["accuracy"]).report.accuracy
    assert [row.alignment_delay_ms for row in rows] == [approx(-80), approx(50), None]
    world.out = world.folder / "other"
    rows = world.run(systems, ["accuracy"], alignment_reference="at 0.45").report.accuracy
    assert [row.alignment_delay_ms for row in rows] == [approx(-130), 0]


def test_a_speed_difference_is_real_only_across_several_workers(world):
    world.clips([1, 2])
    world.adapters(
        """
        class Slow(Right):
            def transcribe(self, audio, decoding):
                time.sleep(self.options["s"])
                return super().transcribe(audio, decoding)
        """,
        fake_clock=True,
    )
    systems = [("Slow", {"name": name, "options": {"s": s}}) for name, s in [("a", 1), ("b", 1.1)]]
    for repeats, better in (2, None), (3, "a"):
        world.out = world.folder / str(repeats)
        report = world.run(systems, {"rtf": {"repeats": repeats}}).report
        (speed,) = [row for row in report.differences if row.metric == "rtf"]
        assert (speed.value, speed.workers, speed.better) == (approx(1.1), repeats, better)


def test_a_leak_shows_as_drift_within_each_worker(world):
    world.clips([0.1 * (1 + i % 7) for i in range(20)])
    world.adapters(
        """
        class Leaky(Right):
            calls = 0
            def transcribe(self, audio, decoding):
                self.calls += 1
                time.sleep(len(audio[0]) / 16_000 * (1 + self.options["leak"] * self.calls))
                return super().transcribe(audio, decoding)
        """,
        fake_clock=True,
    )
    systems = [("Leaky", {"name": str(leak), "options": {"leak": leak}}) for leak in (0, 0.03)]
    drift = world.run(systems, ["rtf"]).report.drift
    assert ("0.03", "worker") in [(row.system, row.over) for row in drift]
    assert "0" not in [row.system for row in drift]


def test_hindi_with_no_stated_language_keeps_its_words_whole(world):
    world.clips([0.1], text=["मुझे हिंदी बोलना पसंद"])
    world.adapters()
    (row,) = world.run(["Right"], ["accuracy"]).report.accuracy
    assert (row.words, row.conditions.normalizer) == (4, "spoken")
