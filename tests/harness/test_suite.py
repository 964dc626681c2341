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
        3,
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
