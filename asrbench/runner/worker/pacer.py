"""Feeding one clip to `stream` as a microphone would, and stamping what comes back."""

import math
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from asrbench.adapters.base import Adapter, Audio, Decoding
from asrbench.errors import AsrbenchError
from asrbench.runner.worker.answers import finish, plain, plain_text
from asrbench.runner.worker.device import synchronizer

#: Services round the audio position that they report.
HEARD_TOLERANCE_S = 0.002


class Pacer:
    """A chunk is due when its last sample would have been recorded.

    Paced, the pacer sleeps until then. On the replay clock it moves time forward instead, so
    the waits are skipped and any backlog stays. The adapter must read all of the audio but its
    last `silence_s`.
    """

    def __init__(
        self,
        adapter: Adapter,
        audio: Audio,
        chunk_ms: int,
        paced: bool,
        max_backlog_s: float,
        clock: Callable[[], float] | None = None,
        silence_s: float = 0,
    ) -> None:
        self._clock = clock or time.perf_counter
        rate = adapter.sample_rate
        step = chunk_ms * rate / 1000
        ends = {min(round((k + 1) * step), len(audio)) for k in range(math.ceil(len(audio) / step))}
        edges = [0, *sorted(ends)]
        self._chunks = [audio[start:end] for start, end in pairwise(edges)]
        self._due = [end / rate for end in edges[1:]]
        self._clip_s = (len(audio) - round(silence_s * rate)) / rate
        self._adapter, self._paced, self._max_backlog_s = adapter, paced, max_backlog_s
        self._asynchronous = adapter.asynchronous or adapter.remote
        self._thread = threading.get_ident()
        self._lock = threading.Lock()
        self._zero = self._waited = 0.0
        self._late: list[float] = []
        self._stopped = False
        self._heard_s, self._least_lag_s, self._backlog_s = 0.0, math.inf, 0.0
        self._shown = ""
        self._events: list[tuple[float, int, str, int, float | None, bool]] = []

    def run(self, decoding: Decoding, behind_s: float = 0) -> dict[str, Any]:
        """`behind_s` is how long ago the audio began."""
        synchronize = synchronizer()
        synchronize()
        self._zero = self._clock() - behind_s
        answer = finish(self._adapter.stream(self._feed(), self.emit, decoding))
        synchronize()
        with self._lock:
            ended = self._now()
            self._record(ended, answer[0], None, final=True)
            events = list(self._events)
        read_s = self._due[len(self._late) - 1] if self._late else 0
        if read_s < self._clip_s and not self._stopped:
            raise AsrbenchError("`stream` returned before it had read all of the audio")
        return {
            "due": self._due[: len(self._late)],
            "late": [round(late, 7) for late in self._late],
            "emissions": [
                (round(at, 7), keep, add, self._cause(fed, heard_s), final)
                for at, keep, add, fed, heard_s, final in events
            ],
            "busy_s": ended - self._waited,
            "asynchronous": self._asynchronous,
            "stopped": self._stopped,
            **plain([answer]),
        }

    def emit(self, text: str, *, heard_s: float | None = None, final: bool = False) -> None:
        with self._lock:
            at = self._now()
            if not isinstance(text, str):
                raise AsrbenchError(f"emit takes the text so far, not {type(text).__name__}")
            if heard_s is not None or threading.get_ident() != self._thread:
                self._asynchronous = True
            advanced = heard_s is not None and self._advance(at, heard_s)
            if final or advanced or text != self._shown:
                self._record(at, text, heard_s, bool(final))

    def _advance(self, at: float, heard_s: float) -> bool:
        """Follow how much further behind its answers are than at their best."""
        if heard_s <= self._heard_s:
            return False
        self._heard_s, self._least_lag_s = heard_s, min(self._least_lag_s, at - heard_s)
        self._backlog_s = at - heard_s - self._least_lag_s
        return True

    def _now(self) -> float:
        return self._clock() - self._zero

    def _feed(self) -> Iterator[Audio]:
        if threading.get_ident() != self._thread:
            self._asynchronous = True
        for chunk, due in zip(self._chunks, self._due, strict=True):
            asked = self._now()
            if max(asked - due, self._backlog_s) > self._max_backlog_s:
                self._stopped = True
                return
            if asked < due and self._paced:
                time.sleep(due - asked)
            elif asked < due:
                self._zero -= due - asked
            now = self._now()
            self._waited += now - asked
            self._late.append(max(now - due, 0.0))
            yield chunk

    def _record(self, at: float, text: str, heard_s: float | None, final: bool) -> None:
        keep = _common_prefix(self._shown, text)
        self._events.append((at, keep, plain_text(text[keep:]), len(self._late), heard_s, final))
        self._shown = text

    def _cause(self, fed: int, heard_s: float | None) -> int | None:
        """The chunk that an answer is for. Only its audio position tells, if it is asynchronous."""
        if not fed or (heard_s is None and self._asynchronous):
            return None
        if heard_s is None:
            return fed - 1
        return min(bisect_left(self._due, heard_s - HEARD_TOLERANCE_S), fed - 1)


def _common_prefix(old: str, new: str) -> int:
    if new.startswith(old):
        return len(old)
    return bisect_left(range(len(old)), True, key=lambda last: not new.startswith(old[: last + 1]))
