"""An adapter with known costs, on a clock of its own."""

import time

from asrbench import Adapter

WORDS = ["one", "two", "three", "four", "five", "six"]
WORD_S = 0.25


class Clock:
    """Time passes only when something sleeps."""

    def __init__(self):
        self.now = 0.0

    def sleep(self, seconds):
        self.now += seconds


def said(seconds):
    return WORDS[: min(int(seconds / WORD_S + 1e-6), len(WORDS))]


class Offline(Adapter):
    stages = ("forward", "search")

    def load(self):
        clock = Clock()
        time.perf_counter = time.process_time = lambda: clock.now
        time.sleep = clock.sleep
        self.calls = 0
        self.ballast = b"x" * (self.options.get("ballast_mib", 0) << 20)
        if self.options.get("broken"):
            raise RuntimeError("the model is broken")

    def transcribe(self, audio, decoding):
        option, texts = self.options.get, []
        self.calls += 1
        for clip in audio:
            seconds = len(clip) / self.sample_rate
            if seconds == option("fail_at_s"):
                raise RuntimeError("cannot hear this")
            with self.stage("forward"):
                slow = option("slow", 1) if seconds > option("slow_above_s", 0) else 1
                time.sleep(option("rtf", 0.05) * seconds * slow)
            with self.stage("search"):
                stall = option("stall_s", 0) * (self.calls % 10 == 0)
                time.sleep(option("search_s", 0) + option("batch_s", 0) * (len(audio) > 1) + stall)
            texts.append("" if option("mute") else " ".join(said(seconds)))
        return texts


class Fake(Offline):
    def stream(self, chunks, emit, decoding):
        option, seconds = self.options.get, 0
        for chunk in chunks:
            seconds += len(chunk) / self.sample_rate
            time.sleep(option("chunk_s", 0.01))
            emit(self._shown(max(seconds - option("hold_s", 0), 0)))
        return self._shown(seconds)

    def _shown(self, seconds):
        return self.options.get("streamed", " ".join(said(seconds)))


class Beams(Offline):
    beams = True


class Remote(Fake):
    """It gives no audio position with its answers, as some protocols do not."""

    remote = True
