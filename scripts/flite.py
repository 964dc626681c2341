"""Speech with word times from CMU Flite (Debian: `apt install flite`).

Its command line gives the times of phones but not of words, so this calls the library.
"""

import ctypes
from ctypes import POINTER, c_char_p, c_float, c_int, c_short, c_void_p
from functools import cache

import numpy as np

RATE = 16_000
FIRST_PHONE = b"R:SylStructure.daughter1.daughter1.R:Segment"
LAST_PHONE = b"R:SylStructure.daughtern.daughtern.R:Segment"


class Wave(ctypes.Structure):
    _fields_ = (
        ("type", c_char_p),
        ("sample_rate", c_int),
        ("num_samples", c_int),
        ("num_channels", c_int),
        ("samples", POINTER(c_short)),
    )


class Voice(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("features", c_void_p))


SIGNATURES = {
    "flite_synth_text": (c_void_p, c_char_p, POINTER(Voice)),
    "flite_feat_set_float": (None, c_void_p, c_char_p, c_float),
    "utt_wave": (POINTER(Wave), c_void_p),
    "utt_relation": (c_void_p, c_void_p, c_char_p),
    "relation_head": (c_void_p, c_void_p),
    "item_next": (c_void_p, c_void_p),
    "ffeature_string": (c_char_p, c_void_p, c_char_p),
    "ffeature_float": (c_float, c_void_p, c_char_p),
    "delete_utterance": (None, c_void_p),
}


@cache
def library() -> ctypes.CDLL:
    flite = ctypes.CDLL("libflite.so.1")
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(flite, name)
        function.restype, function.argtypes = result, arguments
    flite.flite_init()
    return flite


@cache
def load_voice(name: str) -> Voice:
    register = getattr(ctypes.CDLL(f"libflite_cmu_us_{name}.so.1"), f"register_cmu_us_{name}")
    register.restype = POINTER(Voice)
    return register(None).contents


def speak(
    text: str, voice_name: str, stretch: float, pitch: float, seed: int
) -> tuple[np.ndarray, list[tuple[str, float, float]]]:
    """Return the samples, and each word with its start and end in seconds."""
    flite, voice = library(), load_voice(voice_name)
    flite.flite_feat_set_float(voice.features, b"duration_stretch", stretch)
    flite.flite_feat_set_float(voice.features, b"f0_shift", pitch)
    ctypes.CDLL(None).srand(seed)  # Flite draws its unvoiced sounds from C's generator.
    utterance = flite.flite_synth_text(text.encode(), voice)
    wave = flite.utt_wave(utterance).contents
    samples = np.ctypeslib.as_array(wave.samples, (wave.num_samples,)) / 32768
    words = []
    item = flite.relation_head(flite.utt_relation(utterance, b"Word"))
    while item:
        name = flite.ffeature_string(item, b"name").decode()
        start = flite.ffeature_float(item, FIRST_PHONE + b".p.end")
        words.append((name, start, flite.ffeature_float(item, LAST_PHONE + b".end")))
        item = flite.item_next(item)
    flite.delete_utterance(utterance)
    if [word for word, _, _ in words] != text.split():
        raise ValueError(f"Flite read {text!r} as {words}")
    return samples, words
