"""Rev's NLP files, as in Earnings-21 and Earnings-22: a token on each line."""

import json
import re
from collections import defaultdict
from pathlib import Path

from asrbench.data.table import Table
from asrbench.data.text import Complain, lines, raw_lines, seconds
from asrbench.data.transcripts.passage import Passage
from asrbench.errors import InputError
from asrbench.transcript import Word

HEADER = re.compile(r"token\s*\|", re.I)
_NOT_SPEECH = re.compile(r"<.*>|\*|")
_TAG = re.compile(r"(\d+)(?::(\w+))?")
# Rev tags these in order to normalise them.
_NOT_ENTITIES = ("CONTRACTION", "FALLBACK")


def read(path: Path, complain: Complain) -> list[Passage]:
    header_line, header = next(lines(path), (1, ""))
    if not HEADER.match(header):
        raise InputError(f"{path}:{header_line}: expected Rev's header, `token|speaker|ts|...`")
    table = Table(path, "|", [name.strip().lower() for name in header.split("|")], header_line)
    tokens: list[str] = []
    texts, words, spans, kinds = [], [], defaultdict(list), _entity_kinds(path)
    for line, row in table.records(complain, quoted=False):
        if _NOT_SPEECH.fullmatch(token := row["token"]):
            continue
        after = row.get("punctuation", "")
        for tag, kind in _TAG.findall(f"{row.get('tags', '')} {row.get('wer_tags', '')}"):
            kinds[tag] = kind or kinds.get(tag)
            spans[tag].append(len(tokens))
        tokens.append(token + "%" * ("%" in after))
        texts.append(row.get("prepunctuation", "") + token + after)
        try:
            if row.get("ts") and row.get("endts"):
                start, end = (
                    seconds(row[name], name, decimal_comma=True) for name in ("ts", "endts")
                )
                words.append(Word(texts[-1], start, max(start, end)))
        except ValueError as error:
            complain(f"{path}:{line}: {error}")
    stretches = {(at[0], at[-1]) for tag, at in spans.items() if kinds[tag] not in _NOT_ENTITIES}
    entities = tuple(" ".join(tokens[first : last + 1]) for first, last in sorted(stretches))
    timed = tuple(words) if len(words) == len(tokens) else None
    return [Passage(path, None, "", " ".join(texts), words=timed, entities=entities)]


def _entity_kinds(path: Path) -> dict[str, str | None]:
    """By tag, from the file that lies beside the transcript or in Earnings-21's `wer_tags`."""
    name = f"{path.stem}.wer_tag.json"
    for file in (path.with_name(name), path.absolute().parent.parent / "wer_tags" / name):
        if file.is_file():
            try:
                tags = json.loads("".join(raw_lines(file)))
                return {tag: entry["entity_type"] for tag, entry in tags.items()}
            except (ValueError, KeyError, TypeError, AttributeError):
                raise InputError(f'{file}: expected {{"0": {{"entity_type": "ORG"}}}}') from None
    return {}
