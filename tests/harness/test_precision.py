import pytest
from pytest import approx

from asrbench import api
from asrbench.errors import InputError
from asrbench.runner.job import Job

ENGINE = """
class Varying(Right):
    '''Each fresh worker takes the next of `costs` for a call.'''
    beams = True

    def load(self):
        number = next(n for n in range(99) if once(f"{self.options['costs']} {n}"))
        self.cost = self.options["costs"][min(number, len(self.options["costs"]) - 1)]

    def transcribe(self, audio, decoding):
        time.sleep(self.cost)
        return super().transcribe(audio, decoding)
"""


def varying(name, *costs):
    return "Varying", {"name": name, "options": {"costs": list(costs)}}


@pytest.fixture(autouse=True)
def _clips(world):
    world.clips([1, 1, 4])
    world.adapters(ENGINE, fake_clock=True)


def test_repeats_stop_at_the_target_and_accuracy_covers_every_clip(world):
    report = world.run([varying("a", 1)], {"rtf": {"precision": "2%"}}).report
    assert [(row.passes, row.precision) for row in report.rtf[:2]] == [(3, approx(0))] * 2
    assert (report.accuracy[0].clips, report.status, report.warnings) == (3, "complete", [])


def test_systems_stop_together_once_the_noisiest_is_precise(world):
    systems = [varying("steady", 1), varying("noisy", 1.03, 0.97, 1)]
    report = world.run(systems, {"rtf": {"precision": "3%"}}).report
    # The half-widths after 3, 4 and 5 passes are 7.7%, 4.0% and 2.7%.
    assert {row.passes for row in report.rtf if row.n} == {5}
    assert report.rtf[4].precision == approx(2.67, abs=0.01)
    assert not report.warnings


def test_a_missed_target_is_a_warning(world):
    measure = {"rtf": {"precision": "1%", "repeats": 3}}
    report = world.run([varying("a", 1.03, 0.97, 1)], measure).report
    assert "After 3 passes" in report.warnings[0].cause and "7.7%" in report.warnings[0].cause


def test_the_beam_sweep_keeps_its_own_repeats(world):
    measure = {"rtf": {"precision": "2%"}, "beam": {"sizes": [1, 2], "repeats": 4}}
    report = world.run([varying("a", 1)], measure).report
    assert [row.n for row in report.beam if row.slice == "all"] == [12, 12]


def test_a_resumed_run_finishes_the_pass_that_it_had_begun(world):
    world.run([varying("a", 1.03, 0.97, 1)], {"rtf": {"precision": "5%"}})
    log = world.out / "samples.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-2]))
    rows = api.run(world.suite_path, world.out, resume=True).report.rtf
    assert [row.n for row in rows[:2]] == [8, 4]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"precision": 0.02}, "with its sign"),
        ({"precision": "0%"}, "above 0%"),
        ({"precision": "2%", "repeats": 2}, "3 or more"),
    ],
)
def test_a_target_that_cannot_be_judged_is_refused(world, spec, message):
    with pytest.raises(InputError, match=message):
        Job.read(world.suite(["Right"], {"rtf": spec}))
