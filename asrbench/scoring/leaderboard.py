"""The Open ASR Leaderboard's scoring: huggingface/open_asr_leaderboard at d1e99b2.

For English it is Whisper's normaliser with further rules. The lists of words are that revision's.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache
from itertools import groupby
from typing import Any

from num2words import num2words
from whisper_normalizer.basic import BasicTextNormalizer

from asrbench.scoring import english

_LEFT_OUT = ("", "ignore time segment in scoring")
_FILLERS = "ah aha ahh ahm eh ehehe em hm hmm huh hum mhm mhum mm mmm uh uhm uhuh um umm"
_BEFORE_IS = "he here how it she that there this what when where who why"
_JOINED = """how ever, wi fi, hi fi, lo fi, sci fi, e mail, e book, e commerce, x ray, t shirt,
a m, p m"""
_PHRASES = {"et cetera": "etc", "al right": "alright", "all right": "alright"}
_PHRASES |= {phrase.strip(): "".join(phrase.split()) for phrase in _JOINED.split(",")}
_PHRASES |= {"o k": "okay"}
_SPELLINGS = {"etcetera": "etc", "kay": "okay", "ok": "okay", "mm": "hmm"}
#: Spellings of a name that count as the first.
_NAMES = """
aaron=aron alfonso=alphonso alison=allison=alyson allen=alan=allan anne=ann anthony=antony
arthur=artur brett=bret brian=bryan bridget=bridgette caitlin=kaitlin=kaitlyn=katelyn carl=karl
carol=carole=carrol=carroll catherine=catharine=katherine=kathryn cathy=kathy charlie=charley=charly
chris=kris christina=kristina christopher=cristopher=kristopher colin=collin deborah=devorah
dennis=denis dominic=dominick douglas=douglass dylan=dillon eric=erick=erik fatima=fatimah
frederick=frederik=fredrick gail=gayle gary=garry greg=gregg henry=henri ivonne=yvonne jackie=jacky
jamie=jaime jason=jayson jeff=geoff jeffrey=geoffrey=jeffery joanne=joane=joann john=jon
jonathan=johnathan=jonathon joseph=josef karen=caren=caryn=karin kelly=kelley=kelli=kellye
kevin=kevan kristin=kristen laurie=lori lawrence=laurence lee=leigh leslie=lesley lily=lilly
linda=lynda lindsay=lindsey=linsey louis=lewis lucas=lukas lynn=lynne mark=marc martin=martyn
matthew=mathew mcarthur=macarthur mccarthy=macarthy=maccarthy mccartney=macartney mcdonald=macdonald
mcgowan=macgowan mcintosh=macintosh mcintyre=macintyre mckay=mackay mckenzie=mackenzie
mclean=maclean mcleod=macleod mcmillan=macmillan mcnamara=macnamara megan=meghan michael=micheal
michelle=michele miriam=myriam
mohammed=mahomet=mohamad=mohamed=mohammad=mouhamad=mouhamed=muhamad=muhammad=muhammed molly=mollie
natalie=nathalie neil=neal nicholas=nicolas nicole=nikole patrick=patrik peter=pieter philip=phillip
rachel=rachael rajiv=rajeev rebecca=rebekah rob=robb robin=robyn roger=rodger ronda=rhonda
russell=russel sally=sallie sarah=sara sean=shaun=shawn shane=shayne sherry=cheri=sheri=sherrie
simon=symon stacy=stacey=stacie steven=stephen stuart=stewart susanne=suzanne teresa=theresa
terry=terri thomas=tomas toby=tobey tony=toni tracy=tracey=tracie veronica=veronika victor=viktor
victoria=viktoria walter=walther yousef=yusef=yusuf zach=zak zachary=zachery=zackary
"""


def normalize(text: str, language: str) -> str:
    if language == "en":
        return " ".join(_english()(text).split())
    text = " ".join(re.sub(r"[^\w\s]", "", BasicTextNormalizer()(text)).split())
    text = re.sub(r"(?<=\d) (?=\d{3}\b)", "", text)
    return " ".join(re.sub(r"\d+", lambda digits: _spelt(digits[0], language), text).split())


def paired(ref: str, hyp: str, language: str) -> tuple[str, str]:
    """Two normalised texts as they are scored. Both are empty for a clip that is left out.

    Outside English, a run of words that differs only in its spaces is one word on both sides.
    """
    if ref in _LEFT_OUT:
        return "", ""
    if language == "en":
        return ref, hyp
    said, heard = ref.split(), hyp.split()
    sides: tuple[list[str], list[str]] = [], []
    for kind, a, b, c, d in SequenceMatcher(None, said, heard).get_opcodes():
        same = kind != "equal" and "".join(said[a:b]) == "".join(heard[c:d])
        for side, words in zip(sides, (said[a:b], heard[c:d]), strict=True):
            side += ["".join(words)] if same else words
    return " ".join(sides[0]), " ".join(sides[1])


@cache
def _english() -> Any:
    whisper = english.openais()
    whisper.ignore_patterns = rf"\b({'|'.join(_FILLERS.split())})\b"
    is_rule = rf"\b({'|'.join(_BEFORE_IS.split())})'s\b", r"\1 is"
    rules = whisper.replacers.items()
    whisper.replacers = dict(is_rule if rule[0] == r"'s\b" else rule for rule in rules)
    numbers, spellings = whisper.standardize_numbers, english.spellings() | _SPELLINGS
    groups = [group.split("=") for group in _NAMES.split()]
    names = {other: first for first, *others in groups for other in others}
    phrases = [(re.compile(rf"\b{a}\b".replace(" ", r"\s+")), b) for a, b in _PHRASES.items()]

    def numbers_after_phrases(text: str) -> str:
        for phrase, word in phrases:
            text = phrase.sub(word, text)
        return numbers(text)

    def respelt(text: str) -> str:
        words = (spellings.get(word, word) for word in text.split())
        return " ".join(_acronyms([names.get(word, word) for word in words]))

    whisper.standardize_numbers, whisper.standardize_spellings = numbers_after_phrases, respelt
    return whisper


def _acronyms(words: list[str]) -> Iterator[str]:
    """Single characters in a row are one word. Two are not, if either is "a" or "i"."""
    for single, group in groupby(words, lambda word: len(word) == 1 and word.isalnum()):
        run = list(group)
        yield from ["".join(run)] if single and (len(run) > 2 or not {"a", "i"} & {*run}) else run


def _spelt(digits: str, language: str) -> str:
    with suppress(Exception):  # num2words lacks the language, or the number is too large
        return num2words(int(digits), lang=language)
    return digits
