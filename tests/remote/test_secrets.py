"""What is masked, and what is left as it was typed."""

import random
import string
import uuid
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from asrbench.adapters.remote import secrets
from asrbench.adapters.remote.secrets import redact, remember_keys
from asrbench.cli import app
from tests.harness.world import World


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(secrets, "_remembered", set())


#: Each holds the secret `hunter2x`, which only its place gives away.
BY_PLACE = """
- {key: hunter2x}
- {speech_key: hunter2x}
- {sessionToken: hunter2x}
- {API-KEY-2: hunter2x}
- {api_key_backup: hunter2x}
- {aws_access_key_id: hunter2x}
- {license: hunter2x}
- {auth: [me, hunter2x]}
- {credentials: {client: hunter2x}}
- {headers: {X-Tenant: hunter2x}}
- {extra_headers: ["X-Tenant: hunter2x"]}
- {env: {DB_PASS: hunter2x}}
- {url: "http://h/ok?jwt=hunter2x&n=1"}
- {url: "wss://me:hunter2x@h/"}
- {dsn: "Endpoint=sb://h/;SharedAccessKey=hunter2x;Region=eu"}
- {body: '{"access_token": "hunter2x"}'}
- {command: [rec, -H, "xi-api-key: hunter2x"]}
- {command: [rec, "--header=X-Tenant: hunter2x"]}
- {command: [rec, -H, "Cookie: id=hunter2x"]}
- {command: [rec, -u, "apikey:hunter2x"]}
- {command: [rec, --key, hunter2x]}
- {command: [rec, -F, token=hunter2x]}
- {command: [env, SPEECH_KEY=hunter2x, rec]}
- {command: [sh, -c, "curl -s -H 'X-Tenant: hunter2x' $0"]}
- {command: [sh, -c, "rec --password hunter2x"]}
- {note: "sent Bearer hunter2x"}
"""

PLAIN = """
- {model: jonatasgrosman/wav2vec2-large-xlsr-53-english, dtype: bfloat16, language: en-US}
- {revision: 169d4a4341b33bc18d8881c4b69c2e104e1cc0af, model: user12345abcd/whisper}
- [Wav2Vec2ProcessorWithLM, SeamlessM4Tv2ForSpeechToText, Qwen2AudioForConditionalGeneration]
- [sherpa-onnx-streaming-zipformer-en-20M-2023-02-17, stt_en_fastconformer_hybrid_large_480ms]
- [/tmp/hub/snapshots/169d4a4341b33bc18d8881c4b69c2e104e1cc0af, epoch99avg1chunk16.int8.onnx]
- {tokens: tokens.txt, pad_token: "<pad>", blank_token: 1024, max_tokens: 448, text_key: sentence}
- {token_timestamps: true, use_auth_token: false, keywords: [monkey], first_pass: greedy}
- {credentials: ./account.json, api_key_env: MY_VAR, key_file: id.pem, auth_type: oauth}
- {url: "https://a1b2c3d4e5f6g7.example.com/v1/listen?model=nova-3&encoding=linear16&v=2024-06-01"}
- {command: [python, -u, rec.py, -m, ggml-base.en.bin, -t, 4, -H, "Content-Type: audio/wav"]}
- {prompt: "The key: a token of thanks for the bearer of Donaudampfschifffahrt."}
- "options.api_key: unknown key. Did you mean api_key_env?"
- "KeyError: 'input_features' <Model object at 0x7f3a5c2b1d90> (modeling_wav2vec2.py:12)"
"""


@pytest.mark.parametrize("options", yaml.safe_load(BY_PLACE), ids=str)
def test_a_secret_is_known_by_its_place_and_then_masked_everywhere(options):
    masked = redact(options)
    assert "hunter2x" not in str(masked)
    assert redact(masked) == masked
    remember_keys(options)
    assert "hunter2x" not in redact("refused hunter2x, and id=hunter2x")


@pytest.mark.parametrize("options", yaml.safe_load(PLAIN), ids=str)
def test_names_paths_and_settings_stay(options):
    assert redact(options) == options


def test_the_shipped_suites_hold_nothing_that_is_masked():
    for path in Path(__file__).parents[2].glob("suites/*.yaml"):
        systems = yaml.safe_load(path.read_text())["systems"]
        assert redact(systems) == systems


def test_a_random_key_is_masked_under_any_name():
    rng = random.Random(0)
    letters, digits = string.ascii_letters, string.digits
    alphabets = [digits + "abcdef", letters + digits, letters, letters[:26] + digits]
    alphabets += [letters[26:] + digits, letters + digits + "-_", letters + digits + "+/"]
    keys = ["".join(rng.choices(a, k=n)) for a in alphabets for n in (32, 40) for _ in range(40)]
    keys += [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(40)]
    for key in keys:
        places = {"x": key, "command": ["rec", key], "error": f"refused {key}.", "y": f"a={key}"}
        assert key not in str(redact(places))
        assert key not in redact(f"wss://h/live?x={key}")


def test_nothing_that_a_run_keeps_or_prints_holds_a_secret(tmp_path):
    world = World(tmp_path)
    world.clips([0.1, 0.2])
    world.adapters(
        """
        class Chatty(Right):
            def describe(self, decoding):
                return {"with": self.options["speech_key"]}

            def transcribe(self, audio, decoding):
                print(*self.options.values())
                assert number(audio[0]), f"refused {self.options['speech_key']}"
                return super().transcribe(audio, decoding)
        """
    )
    echo = ["echo", "-u", "me:LEAK2pw", "-H", "X-Tenant: LEAK3x", "{audio}"]
    systems = [
        ("Chatty", {"options": {"speech_key": "LEAKone", "id": "LEAK7f3a9c1d5e2b"}}),
        ("echo", {"adapter": "command", "options": {"command": echo}}),
    ]
    suite = str(world.suite(systems, ["accuracy"], warmup=0))
    commands = ["check", suite, "--probe"], ["run", suite, "--out", str(world.out)]
    printed = [CliRunner().invoke(app, command).output for command in commands]
    kept = {path.name: path.read_text() for path in world.out.iterdir() if path.is_file()}
    assert "refused ***" in kept["report.md"].replace("\\", "")
    assert "*** ***" in kept["workers.log"]
    assert not any("LEAK" in text for text in (*printed, *kept.values()))
