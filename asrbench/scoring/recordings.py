"""Pairs the transcripts of whole recordings, which each side may have cut up in its own way."""

from collections import defaultdict
from collections.abc import Iterator

from asrbench.data.markup import plain
from asrbench.data.records import default_id
from asrbench.data.transcripts.passage import Passage, channel_numbers, middle
from asrbench.errors import InputError
from asrbench.scoring.transcripts import Transcripts, Utterance

#: By recording and channel number, the passages in order of time.
Tracks = dict[tuple[str, int | None], list[Passage]]


def paired(references: list[Passage], systems: list[list[Passage]]) -> list[Transcripts]:
    """The utterances of the references and of each system, with the same ids.

    They are STM segments where every system's words can be placed in them, as sclite places them,
    and otherwise whole recordings.
    """
    by_channel = all(passage.channel for side in (references, *systems) for passage in side)
    said, *heard = (_tracks(side, by_channel) for side in (references, *systems))
    if all(passage.span for passage in references) and all(_fits(side, said) for side in heard):
        return [dict(_segments(said)), *(dict(_placed(side, said)) for side in heard)]
    if ignored := next((passage for passage in references if passage.ignored), None):
        raise InputError(
            f"{ignored.place}: this segment is ignored in scoring, but without the times of words "
            "what was recognised in it cannot be told. Give the hypotheses as CTM, or delete the "
            "ignored segments to count it as insertions"
        )
    return [
        {_id(key): _whole(track, side is said) for key, track in side.items()}
        for side in (said, *heard)
    ]


def _tracks(passages: list[Passage], by_channel: bool) -> Tracks:
    numbers = channel_numbers(passages)
    tracks = defaultdict(list)
    for passage in sorted(passages, key=lambda passage: passage.span[0] if passage.span else 0):
        number = numbers[passage.recording, passage.channel] if by_channel else None
        tracks[passage.recording, number or None].append(passage)
    return dict(tracks)


def _id(key: tuple[str, int | None], segment: Passage | None = None) -> str:
    if segment is None or segment.span is None:
        return default_id(key[0], None, None, key[1])
    start, end = segment.span
    return default_id(key[0], start, round(end - start, 9), key[1])


def _fits(heard: Tracks, said: Tracks) -> bool:
    """Whether a system's words have times, or its segments are those of the references."""
    for key, track in heard.items():
        spans = {segment.span for segment in said.get(key, track)}
        if not all(p.words is not None or (p.span and p.span in spans) for p in track):
            return False
    return True


def _named(key: tuple[str, int | None], segments: list[Passage]) -> dict[str, Passage]:
    """Segments by id. Two people may speak for just the same time."""
    named: dict[str, Passage] = {}
    for segment in segments:
        name = _id(key, segment)
        named[f"{name}:{segment.line}" if name in named else name] = segment
    return named


def _segments(said: Tracks) -> Iterator[tuple[str, Utterance]]:
    for key, track in said.items():
        for name, segment in _named(key, track).items():
            if not segment.ignored:
                yield name, _whole([segment], is_reference=True)


def _placed(heard: Tracks, said: Tracks) -> Iterator[tuple[str, Utterance]]:
    """A word goes to the first segment that ends after its middle, or else to the last."""
    for key, track in heard.items():
        if key not in said:
            yield _id(key), _whole(track, is_reference=False)
            continue
        segments = _named(key, said[key])
        texts: dict[str, list[str]] = {name: [] for name in segments}
        ahead = [(name, segment.span[1]) for name, segment in segments.items() if segment.span][
            ::-1
        ]
        for word in sorted((word for part in track for word in part.words or ()), key=middle):
            while len(ahead) > 1 and round(middle(word), 6) >= ahead[-1][1]:
                ahead.pop()
            texts[ahead[-1][0]].append(word.word)
        for part in track:
            if part.span and not part.ignored:
                alike = [name for name, segment in segments.items() if segment.span == part.span]
                name = min(alike, key=lambda name: segments[name].speaker != part.speaker)
                texts[name].append(_whole([part], is_reference=False).text)
        for name, words in texts.items():
            if not segments[name].ignored:
                yield name, Utterance(0, " ".join(words))


def _whole(track: list[Passage], is_reference: bool) -> Utterance:
    track = [passage for passage in track if not passage.ignored]
    markup = any(passage.markup for passage in track)
    if len(track) > 1 and all(passage.words is not None for passage in track):
        words = sorted((word for passage in track for word in passage.words or ()), key=middle)
        text = " ".join(word.word for word in words)
    else:
        text = " ".join(passage.text for passage in track if passage.text)
    speakers = {passage.speaker for passage in track}
    return Utterance(
        0,
        plain(text) if markup and not is_reference else text,
        speakers.pop() if len(speakers) == 1 else None,
        track[0].language if track else None,
        entities=tuple(entity for passage in track for entity in passage.entities),
        markup=markup and is_reference,
    )
