import pytest

from asrbench.data.languages import engine_language, language_tag

WHISPER = ["en", "zh", "yue", "no", "nn", "tl", "jw", "he", "ar", "de"]


def test_codes_and_names_become_tags():
    tags = {
        "English": "en",
        "eng": "en",
        "pt_br": "pt-BR",
        "Mandarin Chinese": "zh",
        "cmn_hans_cn": "zh-Hans-CN",
        "Cantonese Chinese": "yue",
        "Bulgarian": "bg",
        "Thai": "th",
        "Deutsch": "de",
        "es_419": "es-419",
        "tl": "tl",
        "multi": "multi",
    }
    assert {typed: language_tag(typed) for typed in tags} == tags


@pytest.mark.parametrize(
    ("tag", "known", "code"),
    [
        ("nb_no", WHISPER, "no"),
        ("nn", WHISPER, "nn"),
        ("fil_ph", WHISPER, "tl"),
        ("jv", WHISPER, "jw"),
        ("zh-TW", WHISPER, "zh"),
        ("yue_hant_hk", WHISPER, "yue"),
        ("da", WHISPER, None),
        ("ckb", WHISPER, None),
        ("multi", WHISPER, None),
        ("fr-FR", ["fr-CA", "fr", "multi"], "fr"),
        ("fr-CA", ["fr", "fr-CA"], "fr-CA"),
        ("en", ["en-GB", "en-US", "en-AU"], "en-US"),
        ("zh", ["yue-Hant-HK", "cmn-Hant-TW", "cmn-Hans-CN"], "cmn-Hans-CN"),
        ("no", ["nno", "nob"], "nob"),
        ("zh", ["eng", "cmn-script_simplified"], "cmn-script_simplified"),
    ],
)
def test_an_engines_own_code(tag, known, code):
    assert engine_language(tag, known) == code
