from types import SimpleNamespace

import pytest

from asrbench import AsrbenchError, InputError

FAULTS = {
    "raise ValueError('no good')": ("error", "ValueError: no good"),
    "os._exit(7)": ("crash", "exit status 7"),
    "sys.exit(0)": ("crash", "exit status 0"),
    "os.kill(os.getpid(), 11)": ("crash", "Segmentation fault"),
    "time.sleep(999)": ("timeout", "no answer"),
    "raise MemoryError": ("out of memory", "MemoryError"),
    "return []": ("error", "0 results for 1 clips"),
    "return ['a', 'b']": ("error", "2 results for 1 clips"),
    "return 'a'": ("error", "must return a list"),
    "return [None]": ("error", "returned NoneType"),
    "return [Transcript('a', [Word('a', 0, float('nan'))])]": ("error", "the times"),
    "raise Retry('busy', after_s=0)": ("error", "busy (5 tries)"),
    "raise Retry('busy', after_s=86400)": ("error", "asked to wait"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_costs_one_clip(world, fault):
    world.clips([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    world.adapters(
        f"""
        class Faulty(Right):
            def transcribe(self, audio, decoding):
                print("noise on stdout")
                if number(audio[0]) == 1:
                    {fault}
                return super().transcribe(audio, decoding)
        """
    )
    timeout = {"timeout_s": 2} if "sleep" in fault else {}
    results = world.run([("Faulty", timeout), "Right"], {"rtf": {"repeats": 1}})
    report, (cause, message) = results.report, FAULTS[fault]
    (failure,) = report.failures
    assert (failure.system, failure.cause, failure.clips) == ("Faulty", cause, ["d/c1"])
    assert message in failure.message
    assert [(row.clips, row.failed, row.wer) for row in report.accuracy] == [(5, 1, 0), (6, 0, 0)]
    assert {row.clips for row in report.differences} == {5}
    assert (report.status, results.exit_code) == ("incomplete", 3)
    assert "noise on stdout" in (world.out / "workers.log").read_text()
    for worker in {call["worker"] for call in world.lines("call")}:
        roles = [call.get("role") for call in world.lines("call") if call["worker"] == worker]
        assert roles[:3] == ["warmup"] * 3


def test_a_clip_that_breaks_the_warm_up_gives_way(world):
    world.clips([0.1, 0.2, 0.3])
    world.adapters(
        """
        class Picky(Right):
            def transcribe(self, audio, decoding):
                assert number(audio[0]) == 1
                return super().transcribe(audio, decoding)
        """
    )
    report = world.run(["Picky"], ["accuracy"]).report
    assert (report.accuracy[0].clips, report.accuracy[0].failed) == (1, 2)


@pytest.mark.parametrize("method", ["load", "transcribe"])
def test_a_broken_system_costs_only_itself(world, method):
    world.clips([0.1] * 30)
    world.adapters(
        f"""
        class Broken(Right):
            def {method}(self, *arguments):
                with (HERE / "tries").open("a") as file:
                    file.write("x")
                os._exit(1)
        """
    )
    report = world.run(["Broken", "Right"], ["accuracy"]).report
    broken, right = report.accuracy
    assert (broken.wer, right.wer, right.clips, report.status) == (None, 0, 30, "incomplete")
    assert "died" in broken.reasons["row"]
    assert len((world.folder / "tries").read_text()) <= 5


def test_a_wait_is_outside_the_timer(world):
    world.clips([1])
    world.adapters(
        """
        class Limited(Right):
            def transcribe(self, audio, decoding):
                time.sleep(0.5)
                if once("refused"):
                    raise Retry("429", after_s=0)
                return super().transcribe(audio, decoding)
        """,
        fake_clock=True,
    )
    report = world.run(["Limited"], {"rtf": {"repeats": 1}}, warmup=0).report
    assert (report.rtf[0].median, report.accuracy[0].retries) == (0.5, 1)


def test_text_that_changes_between_repeats_is_pointed_out(world):
    world.clips([0.1])
    world.adapters(
        """
        class Moody(Adapter):
            def transcribe(self, audio, decoding):
                return [f"{os.getpid()} \\ud800"]
        """
    )
    assert "other text on a repeat" in world.run(["Moody"], ["rtf"]).report.warnings[0].cause


def test_editing_an_adapter_during_a_run_stops_it(world):
    world.clips([0.1])
    world.adapters(
        """
        class Edited(Right):
            def close(self):
                Path(__file__).write_text(Path(__file__).read_text() + "# edited")
        """
    )
    with pytest.raises(AsrbenchError, match="changed during the run"):
        world.run(["Edited"], ["rtf"])


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ("Absent", "not a subclass"),
        ("Adapter", "define transcribe"),
        (("Right", {"beam_size": 4}), "no beam search"),
        (("Right", {"python": "./nowhere/python"}), "cannot run"),
        (("Right", {"adapter": "no_such_module:X"}), "cannot import"),
    ],
)
def test_a_bad_set_up_is_bad_input(world, system, message):
    world.clips([0.1])
    world.adapters()
    with pytest.raises(InputError, match=message):
        world.run([system], ["accuracy"])


def test_a_torchaudio_built_for_another_torch_is_named_with_the_fix(world):
    broken = world.folder / "site" / "torchaudio" / "_extension"
    broken.mkdir(parents=True)
    (broken.parent / "__init__.py").write_text("from . import _extension")
    (broken / "__init__.py").write_text("raise OSError('libc10_cuda.so: no such file')")
    world.clips([0.1])
    world.adapters(
        """
        class Mismatched(Right):
            def load(self):
                sys.path.insert(0, str(HERE / "site"))
                try:
                    import torchaudio
                except OSError as error:
                    raise ImportError("could not import a processor") from error
        """
    )
    with pytest.raises(InputError, match=r"not built for torch .*libc10_cuda.*force-reinstall"):
        world.run(["Mismatched"], ["accuracy"])


def test_a_limit_by_the_minute_is_waited_out_and_a_spent_quota_only_once(world, monkeypatch):
    clock = world.folder / "now"
    clock.write_text("0")
    sleep = lambda seconds: clock.write_text(str(float(clock.read_text()) + seconds))  # noqa: E731
    monkeypatch.setattr("asrbench.runner.deadline.time", SimpleNamespace(sleep=sleep))
    world.clips([0.1] * 12)
    world.adapters(
        """
        class Limited(Right):
            '''Five calls in any minute, and ten in all.'''
            began = []

            def transcribe(self, audio, decoding):
                now = float((HERE / "now").read_text())
                if sum(at > now - 60 for at in self.began) >= 5 or len(self.began) == 10:
                    raise Retry("too many sessions")
                self.began.append(now)
                return super().transcribe(audio, decoding)
        """
    )
    world.run(["Limited"], ["accuracy"], warmup=0)
    assert len(world.lines("call")) == 10
    assert [failure["retries"] for failure in world.lines("failure")] == [9, 2]
