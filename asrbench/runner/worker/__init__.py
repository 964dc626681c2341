"""The code that runs inside a worker process. It needs only numpy, soundfile and soxr."""
