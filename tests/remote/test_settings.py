"""Languages, keywords, models, hosts and keys reach each service as it spells them."""

import json
from urllib.parse import unquote_plus

import pytest
from pydantic import ValidationError

from asrbench.adapters.base import Decoding
from asrbench.adapters.remote.base import merged
from asrbench.errors import InputError
from asrbench.testing import check_adapter
from tests.remote.servers.tones import speak
from tests.remote.services import (
    CALLS,
    KEY_VARIABLE,
    SERVICES,
    call,
    connected,
    options_for,
    server_for,
)


def sent(server):
    """All that a server was told, as text without quotes or spaces."""
    parts = [
        f"{unquote_plus(r.target)} {dict(r.form) if hasattr(r, 'form') else r.body[:2000]}"
        if hasattr(r, "target")
        else r.data
        for r in server.requests
    ]
    return "".join(c for c in f"{parts}{server.settings}" if c not in "'\"\\ \n")


@pytest.mark.parametrize("name", SERVICES)
def test_every_adapter_conforms(name):
    with server_for(name) as server:
        clips = [speak("alpha"), speak("bravo")]
        check_adapter(SERVICES[name][0], options_for(name, server), audio=clips)


KEYWORDS = {
    "openai": "keywords[]:[ZoëLi,Acme]",
    "openai-realtime": "keywords:[ZoëLi,Acme]",
    "deepgram": "keyterm=ZoëLi&keyterm=Acme",
    "deepgram-flux": "keyterm=ZoëLi&keyterm=Acme",
    "assemblyai": "keyterms_prompt=[ZoëLi,Acme]",
    "assemblyai-file": "keyterms_prompt:[ZoëLi,Acme]",
    ("elevenlabs", "file"): "keyterms:[ZoëLi,Acme]",
    ("elevenlabs", "live"): "keyterms=ZoëLi&keyterms=Acme",
    "speechmatics": "additional_vocab:[{content:ZoëLi},{content:Acme}]",
    "soniox": "context:{terms:[ZoëLi,Acme]}",
    ("azure", "file"): "phraseList:{phrases:[ZoëLi,Acme]}",
    ("azure", "live"): "Items:[{Text:ZoëLi},{Text:Acme}]",
    "google": "phrases{value:ZoëLi}phrases{value:Acme}",
    "riva": "phrases:ZoëLiphrases:Acmeboost:20",
    "wyoming": "transcript_terms:[ZoëLi,Acme]",
}


@pytest.mark.parametrize(("name", "mode"), CALLS)
def test_keywords_are_sent_or_refused(name, mode):
    if not (expected := KEYWORDS.get((name, mode)) or KEYWORDS.get(name)):
        with pytest.raises(ValidationError, match="keywords"):
            SERVICES[name][0]({**SERVICES[name][2], "keywords": ["Acme"]})
        return
    with connected(name, keywords=["Zoë Li", "Acme"]) as (adapter, server):
        assert call(adapter, mode, "alpha").text == "alpha"
    assert expected in sent(server).replace("u00eb", "ë")


@pytest.mark.parametrize(
    ("name", "model", "expected"),
    [("openai", "whisper-1", "prompt:[a,b]"), ("deepgram", "nova-2", "keywords=a&keywords=b")],
)
def test_older_models_take_keywords_another_way(name, model, expected):
    with connected(name, model=model, keywords=["a", "b"]) as (adapter, server):
        call(adapter, "file", "alpha")
    assert expected in sent(server)


@pytest.mark.parametrize(
    ("name", "mode", "language", "expected"),
    [
        ("deepgram", "file", "fr-FR", "language=fr{"),
        ("deepgram", "live", "ja_jp", "language=ja&"),
        ("deepgram", "live", "fr-CA", "language=fr-CA&"),
        ("deepgram", "live", "yue", "language=zh-HK&"),
        ("deepgram-flux", "live", "de-DE", "model=flux-general-multi&language_hint=de&"),
        ("assemblyai", "live", "de-DE", "streaming-multilingual&language_codes=[de]"),
        ("assemblyai", "live", "en-GB", "streaming-english&sample_rate"),
        ("assemblyai-file", "file", "de-DE", "language_code:de}"),
        ("elevenlabs", "live", "pt-BR", "language_code=pt&"),
        ("speechmatics", "live", "zh-CN", "language:cmn,"),
        ("soniox", "file", "de-DE", "language_hints:[de]"),
        ("azure", "file", "ja", "locales:[ja-JP]"),
        ("azure", "live", "en-GB", "language=en-GB&"),
        ("aws", "live", "es-419", "language-code=es-US&"),
        ("aws-file", "file", "de", "LanguageCode:de-DE"),
        ("google", "file", "zh", "language_codes:cmn-Hans-CN"),
        ("riva", "live", "en", "language_code:en-US"),
    ],
)
def test_a_language_is_spelt_as_the_service_wants(name, mode, language, expected):
    with connected(name) as (adapter, server):
        call(adapter, mode, "alpha", language=language)
    assert expected in sent(server).replace("bRIFF", "{")


@pytest.mark.parametrize(
    ("name", "model", "language"),
    [
        ("assemblyai", "universal-streaming-english", "de"),
        ("assemblyai", None, "ja"),
        ("deepgram-flux", "flux-general-en", "de"),
    ],
)
def test_a_model_is_not_given_a_language_that_it_lacks(name, model, language):
    with connected(name, model=model) as (adapter, server), pytest.raises(InputError, match="only"):
        call(adapter, "live", language=language)
    assert not server.connections


def test_flux_on_the_older_protocol_names_its_adapter():
    with pytest.raises(ValidationError, match="deepgram-flux"):
        SERVICES["deepgram"][0]({"model": "flux-general-en"})


def test_each_kind_of_call_reports_its_own_model_and_host():
    adapter = SERVICES["soniox"][0]({"file_params": {"a": 1}})
    file, live = (adapter.describe(Decoding(chunk_ms=ms)) for ms in (None, 200))
    assert (file["model"], file["params"], file["poll_ms"]) == ("stt-async-v5", {"a": 1}, 100)
    assert (live["model"], {"params", "poll_ms"} & set(live)) == ("stt-rt-v5", set())
    assert adapter.addresses == [live["server"], file["server"]]


@pytest.mark.parametrize("name", ["soniox", "speechmatics", "azure", "aws-file", "elevenlabs"])
def test_a_vendors_key_is_for_its_own_hosts_alone(name):
    kind, _, options = SERVICES[name]
    options = {**options, "api_key_env": None}
    assert kind(options).key_variable == kind.default_key_env
    for field in "base_url", "file_url":
        assert kind({**options, field: "https://127.0.0.1"}).key_variable is None
    assert kind({**options, "base_url": "https://127.0.0.1"}).addresses == ["127.0.0.1:443"]


def test_a_region_cannot_name_another_host():
    with pytest.raises(ValidationError, match="region"):
        SERVICES["azure"][0]({"region": "localhost/"})


def test_files_go_to_file_url():
    with server_for("soniox") as files, connected("soniox", file_url=files.url) as (adapter, live):
        assert call(adapter, "file", "alpha").text == "alpha"
        assert not live.connections


def test_params_replace_fields_at_any_depth():
    ours = {"a": {"b": 1, "c": 2}, "d": 3, "e": None}
    assert merged(ours, {"a": {"c": None, "f": 4}, "d": None}) == {"a": {"b": 1, "f": 4}}


@pytest.mark.parametrize("name", ["google", "riva"])
def test_params_that_grpc_lacks_stop_the_load(name):
    with pytest.raises(InputError, match="punctuate"), connected(name, params={"punctuate": True}):
        pass


def test_google_signs_its_own_token_from_a_service_accounts_file(tmp_path, monkeypatch):
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric import rsa
    from google.auth import jwt

    key = rsa.generate_private_key(65537, 2048)
    private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    public = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.PKCS1)
    monkeypatch.setenv(KEY_VARIABLE, str(file := tmp_path / "account.json"))
    file.write_text(json.dumps({"type": "authorized_user"}))
    with pytest.raises(InputError, match="service account"), connected("google"):
        pass
    file.write_text(json.dumps({"client_email": "a@b.invalid", "private_key": private.decode()}))
    with connected("google") as (adapter, server):
        server.authorization = None
        assert call(adapter, "file", "alpha").text == "alpha"
    token = server.metadata["authorization"].removeprefix("Bearer ")
    assert (
        jwt.decode(token, public, audience="https://speech.googleapis.com/")["sub"] == "a@b.invalid"
    )
