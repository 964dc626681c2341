import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.files import load, problems, summary, tone, write, write_audio

CLEAN = "path,text,offset,duration\na.wav,NA,0,1.5\na.wav,null,1.5,1\na.wav,007,2.5,0.25\n"
SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "semicolons": CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "title": "Calls, March\nfile\n\n" + CLEAN,
    "sep line": "sep=,\n" + CLEAN,
    "header case": CLEAN.replace("path,text,offset", "Audio File,TRANSCRIPT, Start Time "),
    "units": CLEAN.replace("offset,duration", "Start (s),Duration [s]"),
    "spaces": CLEAN.replace(",", ", "),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "start and end": "path,text,start,end\na.wav,NA,0,1.5\na.wav,null,1.5,2.5\na.wav,007,2.5,2.75",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_audio(tmp_path_factory.mktemp("tables") / "a.wav", tone(3)).parent


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it(folder, form):
    assert summary(load(write(folder / "m.csv", SAVED[form]))) == [
        ("a.wav@0+1.5", 1.5, "NA"),
        ("a.wav@1.5+1", 1.0, "null"),
        ("a.wav@2.5+0.25", 0.25, "007"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("path,text\na.wav,well, yes\n", "m.csv:2: 3 cells where the header has 2. Put quotes"),
        ('path,text\na.wav,"open\na.wav,next\n', "m.csv:2: unbalanced quotes"),
        ("path,text,Text\na.wav,a,b\n", "two columns are called 'text'"),
        ('path,offset\na.wav,"1,250"\n', "'1,250' is ambiguous"),
        ("a.wav,hello\n", "no header names an audio column"),
        ("path,text\n", "holds no clips"),
    ],
)
def test_an_ambiguous_table_names_the_cause(folder, content, cause):
    assert cause in problems(write(folder / "m.csv", content))[0]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_refused(folder, encoding):
    (folder / "m.csv").write_bytes("path,text\na.wav,café\n".encode(encoding))
    assert "Save it as UTF-8" in problems(folder / "m.csv")[0]


def test_a_stated_mapping(folder):
    path = write(folder / "m.csv", "Take,Said,text,channel\na.wav,right,wrong,phone\n")
    columns = {"audio": "take", "text": "Said", "channel": None}
    (clip,) = load(path, columns=columns).clips
    assert (clip.text, clip.columns) == ("right", {"channel": "phone"})
    assert "no column 'Sad'" in problems(path, columns=columns | {"text": "Sad"})[0]


def test_a_bare_quote_in_a_tsv_swallows_nothing(folder):
    path = write(folder / "m.tsv", 'id\tpath\ttext\n1\ta.wav\t"No\n2\ta.wav\t"a ""b"""\n')
    assert [clip.text for clip in load(path).clips] == ['"No', 'a "b"']


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.text("ab ,;\"'\n|\té0", max_size=8), min_size=1), st.sampled_from(",;"))
def test_whatever_a_csv_writer_writes_comes_back(folder, texts, delimiter):
    with (folder / "p.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [("id", "path", "text"), *((n, "a.wav", text) for n, text in enumerate(texts))]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert [clip.text for clip in load(folder / "p.csv").clips] == [t.strip() for t in texts]


def test_parquet_class_labels_and_the_normalised_text(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    from pyarrow import parquet

    write_audio(tmp_path / "a.wav")
    row = {"audio": "a.wav", "raw_text": "Ja, 2.", "normalized_text": "ja zwei", "language": 1}
    features = {"language": {"names": ["en", "de"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(pyarrow.Table.from_pylist([row], metadata=metadata), tmp_path / "a.parquet")
    (clip,) = load(tmp_path / "a.parquet").clips
    assert (clip.language, clip.text) == ("de", "ja zwei")
