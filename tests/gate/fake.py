"""An adapter with known costs, on a clock of its own."""

import time

from asrbench import Adapter, Transcript, Word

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


def timed(text):
    words = [Word(word, k * WORD_S, (k + 1) * WORD_S) for k, word in enumerate(text.split())]
    return Transcript(text, words)


class Offline(Adapter):
    stages = ("forward", "search")

    def load(self):
        clock = Clock()
        time.perf_counter = time.process_time = lambda: clock.now
        time.sleep = clock.sleep
        self.ballast = b"x" * (self.options.get("ballast_mib", 0) << 20)
        if self.options.get("broken"):
            raise RuntimeError("the model is broken")

    def transcribe(self, audio, decoding):
        option, texts = self.options.get, []
        for clip in audio:
            seconds = len(clip) / self.sample_rate
            if seconds == option("fail_at_s"):
                raise RuntimeError("cannot hear this")
            with self.stage("forward"):
                slow = option("slow", 1) if seconds > option("slow_above_s", 0) else 1
                time.sleep(option("rtf", 0.05) * seconds * slow)
            with self.stage("search"):
                time.sleep(option("search_s", 0) + option("batch_s", 0) * (len(audio) > 1))
            texts.append("" if option("mute") else " ".join(said(seconds)))
        return [*map(timed, texts)] if option("word_times") else texts


class Fake(Offline):
    def stream(self, chunks, emit, decoding):
        option, seconds = self.options.get, 0
        for chunk in chunks:
            seconds += len(chunk) / self.sample_rate
            time.sleep(option("chunk_s", 0.01))
            if len(chunk) > 0.4 * self.sample_rate:
                time.sleep(option("long_chunk_s", 0))
            ended = "endpoint_s" in self.options and seconds >= 1.5 + option("endpoint_s")
            emit(self._shown(max(seconds - option("hold_s", 0), 0)), final=ended)
        return timed(self._shown(seconds)) if option("word_times") else self._shown(seconds)

    def _shown(self, seconds):
        return self.options.get("streamed", " ".join(said(seconds)))


class Real(Offline):
    """It really sleeps, since load is played from several threads at once."""

    def load(self):
        self.calls = 0

    def transcribe(self, audio, decoding):
        self.calls += 1
        if self.options.get("refuses") and self.calls % 2:
            raise RuntimeError("busy")
        time.sleep(self.options.get("call_s", 0))
        return [" ".join(said(len(clip) / self.sample_rate)) for clip in audio]


class Beams(Offline):
    beams = True


class Remote(Fake):
    """It gives no audio position with its answers, as some protocols do not."""

    remote = True
