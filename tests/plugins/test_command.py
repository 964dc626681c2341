import sys

import pytest
import yaml
from pydantic import ValidationError

from asrbench import AsrbenchError, Decoding, InputError
from asrbench.adapters.command import Command
from tests.remote.servers.tones import speak


def run(folder, source, *arguments, **options):
    (folder / "engine.py").write_text(f"import sys, wave\n{source}")
    command = [sys.executable, "-S", "engine.py", *arguments]
    adapter = Command({"command": command, **options}, threads=3, base_dir=folder)
    adapter.load()
    [text] = adapter.transcribe([speak("alpha")], Decoding(beam_size=4, language="de-AT"))
    return adapter, text


def test_the_program_gets_a_wav_file_last(tmp_path):
    source = "print(sys.argv[1], *wave.open(sys.argv[2]).getparams()[:4], sep='\\r\\n')"
    adapter, text = run(tmp_path, source, 7, sample_rate=8000)
    assert text == "7 1 2 8000 3200"
    assert not adapter.beams
    assert "start-up" in adapter.notes[0]
    assert tmp_path / "engine.py" in adapter.files()


def test_placeholders_are_filled_and_no_shell_reads_the_rest(tmp_path):
    arguments = yaml.safe_load('[{audio}, "-b={beam_size}", {language}, {threads}, "$HOME; {x} *"]')
    adapter, text = run(tmp_path, "print(*sys.argv[2:])", *arguments)
    assert text == "-b=4 de 3 $HOME; {x} *"
    assert adapter.beams


def test_a_failing_program_is_not_a_transcript(tmp_path, monkeypatch):
    monkeypatch.setenv("ENGINE_TOKEN", "abcdef123")
    with pytest.raises(AsrbenchError, match=r"status 1: bad key \*\*\*$"):
        run(tmp_path, "print('half'); sys.exit('bad key abcdef123')")


def test_silence_from_a_successful_program_is_an_empty_transcript(tmp_path):
    assert run(tmp_path, "print('a log line', file=sys.stderr)")[1] == ""


def test_a_program_is_found_beside_the_suite(tmp_path):
    program = tmp_path / "my engine"
    program.write_text("#!/bin/sh\necho über\n", encoding="utf-8")
    adapter = Command({"command": ["./my engine"]}, base_dir=tmp_path)
    with pytest.raises(InputError, match="no executable"):
        adapter.load()
    program.chmod(0o755)
    adapter.load()
    assert adapter.transcribe([speak("alpha")], Decoding()) == ["über"]


def test_a_shell_line_is_refused():
    with pytest.raises(ValidationError, match="give a list"):
        Command({"command": "engine {audio} | tail"})
