"""The elastic adapter, made slower by real computation."""

import time

import numpy as np

from asrbench.adapters.elastic import Elastic


class Slowed(Elastic):
    """After each call it multiplies matrices for `percent` of the CPU time that the call took."""

    class Options(Elastic.Options):
        percent: float = 0

    def transcribe(self, audio, decoding):
        started = time.thread_time()
        transcripts = super().transcribe(audio, decoding)
        now = time.thread_time()
        until = now + (now - started) * self.settings.percent / 100
        with self.stage("search"):
            matrix = np.ones((32, 32), np.float32)
            while time.thread_time() < until:
                matrix @ matrix
        return transcripts
