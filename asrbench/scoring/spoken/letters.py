"""Text as plain lower-case words, in any script."""

import re
import unicodedata
from functools import cache

import regex

UNSPACED = (
    "\u0e00-\u0eff\u0f00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u3005\u3007\u3040-\u30ff\uff66-\uff9f"  # kana
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
)
HANGUL = "\uac00-\ud7a3"
#: Splits words further, so that each character of those scripts stands alone.
units = re.compile(f"[{UNSPACED}{HANGUL}]|[^ {UNSPACED}{HANGUL}]+").findall

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)")
_SOUNDS = (
    "laugh|chuckl|applau|clapping|cheer|music|musi[kq]|música|muziek|noise|cough|sigh(s|ing)?\\b|"
    "inaudible|unintelligible|indistinct|crosstalk|silence|blank.audio|clears throat|speaking in|"
    "lachen|gelächter|rires?\\b|risas|risos|risate|aplausos|музыка|смех|аплодисменты|"
    "音乐|音樂|音楽|笑|掌声|拍手|음악|웃음|박수"
)
# Round brackets also hold words that were spoken, so they make a tag only around a sound.
_TAG = re.compile(
    r"\[[^\[\]]*\]|<[^\s<>\d][^<>]*>|<\d[\d:.]*>"
    rf"|[(*](?:[^\s()*]+ ){{0,2}}(?:{_SOUNDS})[^\s()*]*(?: [^\s()*]+){{0,3}}[)*]"
)
_BEFORE_COMPOSING = str.maketrans(
    dict.fromkeys("‘’ʼ´`", "'") | {c: f" {c}" for c in "½⅓⅔¼¾⅕⅛⅜⅝⅞"} | dict.fromkeys("\u200b™", " ")
)
_OPTIONAL = regex.compile(
    r"[\p{Default_Ignorable_Code_Point}\u0640\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06ed]"
    r"|(?=\p{Mn})\p{Hebrew}|(?<=\p{Cyrillic})\u0301|(?<=i)\u0307"
)
_SAME_LETTER = str.maketrans("ёșțیکٱ〇−⁄٫٬٪‐–", "еşţيكا零-/.,%--")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_LATIN_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_WORD = rf"[[\p{{L}}\p{{M}}]&&[{UNSPACED}]]|\p{{N}}+|{_LETTER}+"
#: How an apostrophe binds: inside an English word, or after an elided one. Elsewhere it parts.
_APOSTROPHE = {"en": rf"(?:'{_LETTER}+)*"} | dict.fromkeys(("fr", "it", "ca"), "'?")


def fold(text: str, language: str) -> str:
    """Lower case, without tags, terminal codes, invisible characters or optional marks."""
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    if language in ("tr", "az"):
        text = unicodedata.normalize("NFC", text).replace("İ", "i").replace("I", "ı")
    if text.isascii():
        text = text.lower()
    else:
        text = unicodedata.normalize("NFKC", text.translate(_BEFORE_COMPOSING)).casefold()
        text = _OPTIONAL.sub("", text).translate(_SAME_LETTER).replace("œ", "oe")
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)
        if language == "en":
            text = _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", text)).replace("æ", "ae")
        # NFKC parts the Thai and Lao vowel "am".
        text = unicodedata.normalize("NFC", text).replace("ํา", "ำ").replace("ໍາ", "ຳ")
    if "[" in text or "<" in text or "(" in text or "*" in text:
        text = _TAG.sub(" ", text)
    return text


def split(folded: str, language: str) -> list[str]:
    """The words. In a script without spaces, each character is one."""
    return _word(language).findall(folded)


@cache
def _word(language: str) -> regex.Pattern:
    return regex.compile(_WORD + _APOSTROPHE.get(language, ""), regex.VERSION1)
