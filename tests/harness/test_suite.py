from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asrbench import InputError
from asrbench.suite.reader import read_suite

CLEAN = """\
datasets:
  - {name: calls, path: calls.jsonl}
systems:
  - name: sphinx
    adapter: pocketsphinx
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "s.yaml").write_bytes(text.encode(encoding))
        return read_suite(tmp_path / "s.yaml")

    return read


def test_defaults(read):
    suite = read(CLEAN)
    assert (suite.name, suite.boundary, suite.warmup, suite.language) == (
        "s",
        "file-to-text",
        "auto",
        "en",
    )
    assert suite.measure.model_dump(exclude_none=True).keys() == {
        "rtf",
        "batch",
        "streaming",
        "beam",
    }
    assert suite.measure.streaming.chunk_ms == [200, 500, 1000]
    assert read(CLEAN + "measure:\n  rtf:\n").measure.batch is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_suite_as_windows_saves_it(read, encoding):
    assert read(CLEAN.replace("\n", "\r\n"), encoding) == read(CLEAN)


@pytest.mark.parametrize("text", ["no", "on", "007", "3.10", "1e5", "2027-01-02", "1:30", "12"])
def test_text_stays_text(read, text):
    assert read(f"{CLEAN}name: {text}\n").name == text


def test_no_is_norwegian(read):
    assert read(CLEAN.replace("calls.jsonl", "x, language: no")).datasets[0].language == "no"


def test_anchors_and_merges(read):
    suite = read(CLEAN + "  - &a {name: a, adapter: m:A, threads: 2}\n  - {<<: *a, name: b}\n")
    assert (suite.systems[2].name, suite.systems[2].threads) == ("b", 2)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("warmups: 2", r":6: warmups: unknown key. Did you mean warmup\?"),
        ("    beamsize: 2", r":6: systems\[0\].beamsize: unknown key. Did you mean beam_size"),
        ("    options: {hm: x}", r":6: systems\[0\].options.hm: unknown key. Did you mean hmm"),
        ("    adapter: whisper", r":6: adapter is given twice \(first on line 5\)"),
        ("  - {name: sphinx, adapter: pocketsphinx}", r":6: systems\[1\].name: sphinx is taken"),
        ("  - {name: w, adapter: wisper}", r":6: .*Did you mean whisper"),
        ("  - {name: w, adapter: ./gone.py:X}", r":6: .*no file ./gone.py"),
        ("  - {name: w}", r":6: systems\[1\].adapter: is required"),
        ("measure:\n  rtf: {repeats: 0}", r":7: measure.rtf.repeats: must be greater"),
        ("measure:\n  streaming: {chunk_ms: [200ms]}", r":7: .*chunk_ms\[0\]: expected a whole"),
        ("measure:\n  batch: {sizes: [1, 1]}", r":7: .*given twice"),
        ("measure: [rft]", r":6: measure.rft: unknown key. Did you mean rtf"),
        ("measure:\n  rtf: {bands: [.nan]}", r":7: measure.rtf.bands\[0\]"),
        ("boundary: [features, search]", r":6: boundary: list consecutive stages"),
        ("production_band: [3, 5]", r":6: production_band: is not one of the bands"),
        ("alignment_reference: sfinx", r":6: .*Did you mean sphinx"),
        ("baseline: sfinx", r":6: baseline: nothing is called sfinx. Did you mean sphinx"),
        ("budgets:\n  - {system: x, metric: wer, max: 1}", r":7: budgets\[0\].system"),
        ("warmup:\xa01\nseed: 2", r"no-break spaces"),
        ("\twarmup: 1", r":6: YAML allows no tabs"),
        ("name: !!python/name:os.system", r":6: could not determine a constructor"),
        ("notes: " + "[" * 5000, r":6: nested more than 50 deep"),
        ("notes: &a [*a]", r"aliases expand past"),
    ],
)
def test_a_problem_names_its_line_and_fix(read, more, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN + more + "\n")


def test_all_problems_come_at_once(read):
    with pytest.raises(InputError) as caught:
        read(CLEAN.replace("systems", "system") + "warmup: lots\n")
    assert [problem.split(": ")[1] for problem in caught.value.problems] == ["system", "warmup"]


def test_an_alias_bomb_is_refused(read):
    levels = [f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]" for i in range(12)]
    with pytest.raises(InputError, match="aliases expand past"):
        read("\n".join(["a0: &a0 [x]", *levels]))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 9),
    st.text(":-[]{}&*!|>'\"#%?,< \n\t0a~", max_size=6),
)
def test_any_slip_gives_a_suite_or_a_message(tmp_path_factory, at, cut, typed):
    path = tmp_path_factory.getbasetemp() / "slip.yaml"
    path.write_text(CLEAN[:at] + typed + CLEAN[at + cut :])
    try:
        assert read_suite(path).systems
    except InputError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("suites/*.yaml")), ids=lambda p: p.name
)
def test_the_shipped_suites_are_valid(path):
    assert read_suite(path).systems


MATRIX = """\
datasets: [{name: calls, path: calls.jsonl}]
systems:
  - {name: plain, adapter: "m:A"}
  - name: big
    adapter: m:B
    options: {model: x, dtype: float32}
    matrix:
      options.dtype: [bfloat16, int8]
      threads: [1, 2]
  - {name: last, adapter: "m:A"}
baseline: big
budgets: [{system: big, metric: wer, max: 5}, {metric: wer, max: 9}]
"""


def test_a_matrix_makes_a_system_of_each_combination(read):
    suite = read(MATRIX)
    names = [f"big dtype={dtype} threads={n}" for dtype in ("bfloat16", "int8") for n in (1, 2)]
    assert [system.name for system in suite.systems] == ["plain", *names, "last"]
    system = suite.system(names[2])
    assert (system.options, system.threads) == ({"model": "x", "dtype": "int8"}, 1)
    assert suite.baseline == names[0]
    assert [budget.system for budget in suite.budgets] == [*names, None]


def test_a_matrix_puts_no_secret_in_a_name(read):
    suite = read(MATRIX.replace("options.dtype: [bfloat16, int8]", "options.key: [abc, def]"))
    assert suite.systems[1].name == "big key=#1 threads=1"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[1, 2]", "[0, 2]", r":9: systems\[1\].matrix.threads: must be greater"),
        (
            "threads:",
            "thread:",
            r":9: systems\[1\].matrix.thread: unknown key. Did you mean threads",
        ),
        ("[1, 2]", "2", r":9: .*expected a list"),
        ("[1, 2]", "[2, 2]", r":9: .*given twice"),
        ("threads:", "name:", r":9: .*cannot be varied"),
        ("threads:", "adapter.x:", r":9: .*has no keys"),
        ("[1, 2]", str([*range(1, 200)]), r":7: .*makes 398 systems"),
        ("name: last,", "name: last, device: tpu,", r":10: systems\[2\].device"),
        ("name: last", "name: big", r":10: .*big is taken"),
    ],
    ids=range(9),
)
def test_a_problem_in_a_matrix_is_said_once_at_its_line(read, old, new, message):
    with pytest.raises(InputError, match=message) as caught:
        read(MATRIX.replace(old, new))
    assert len(caught.value.problems) == 1


def test_part_of_a_suite_says_what_it_leaves_out(tmp_path):
    (path := tmp_path / "s.yaml").write_text(
        MATRIX.replace('last, adapter: "m:A"', "x, adapter: y")
    )
    part = read_suite(path, ["plain"])
    assert ([s.name for s in part.systems], part.baseline, len(part.budgets)) == (
        ["plain"],
        None,
        1,
    )
    assert "1 of the suite's 6" in part.notes[0] and "budgets were not checked" in part.notes[0]
    assert len(read_suite(path, ["big", "plain"]).systems) == 5
    with pytest.raises(InputError, match=r"no system is called plane\. Did you mean plain"):
        read_suite(path, ["plane"])
