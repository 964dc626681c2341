"""Which of a manifest's columns plays which role."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

# The earlier name wins where a manifest has several.
USUAL_NAMES = {
    "audio": "audio_filepath audio_file_path audio_path audio_file audio_filename audio "
    "wav_filename wav_path wav filepath file_path path file_name filename file",
    "text": "text transcript transcription sentence reference ref normalized_text raw_text wrd",
    "id": "id utt_id utterance_id clip_id segment_id uttid utt key",
    "speaker": "speaker speaker_id spk_id spk client_id",
    "language": "language lang locale source_lang",
    "offset": "offset",
    "duration": "duration duration_s duration_sec duration_seconds",
    "channel": "channel",
    "words": "words",
    "entities": "entities",
    "markup": "nist_markup",
}
# Only in a table. Elsewhere these often say where a clip was cut from, long ago.
SEGMENT_NAMES = {
    "offset": "offset offset_s start start_s start_time begin",
    "end": "end end_s end_time stop",
}


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`Audio Path`, `audio-path` and `audioPath` are one name. A unit of `(s)` is no part of it."""
    name = re.sub(r"[(\[](?:s|secs?|seconds)[)\]]\s*$", "", name, flags=re.I)
    return re.sub(r"[\W_]+", "", name.casefold())


def assign_roles(
    names: Iterable[str], usual: Mapping[str, str], stated: Mapping[str, str | None]
) -> dict[str, str]:
    """Role to column, for the roles that these columns can fill."""
    names = list(names)
    by_plain = {plain_name(name): name for name in reversed(names)}
    roles = {}
    for role, wanted in stated.items():
        if wanted is not None and plain_name(wanted) in by_plain:
            roles[role] = wanted if wanted in names else by_plain[plain_name(wanted)]
    free = {plain: name for plain, name in by_plain.items() if name not in roles.values()}
    for role, candidates in usual.items():
        matches = [free[plain] for plain in map(plain_name, candidates.split()) if plain in free]
        if matches and role not in stated:
            roles[role] = matches[0]
    return roles
