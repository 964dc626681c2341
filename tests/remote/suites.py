"""Small suites over the tone language."""

import json

import soundfile
import yaml

import asrbench
from tests.remote.servers.tones import WORD_S, speak

TEXTS = ["alpha bravo", "charlie delta echo", "golf hotel"]


def write_suite(folder, systems, measure, texts=TEXTS, **fields):
    with (folder / "tones.jsonl").open("w") as manifest:
        for number, text in enumerate(texts):
            soundfile.write(folder / f"{number}.wav", speak(text), 16_000)
            words = [
                {"word": word, "start": WORD_S * place, "end": WORD_S * (place + 1)}
                for place, word in enumerate(text.split())
                if word != "_"
            ]
            said = " ".join(word["word"] for word in words)
            entry = {"audio_filepath": f"{number}.wav", "text": said, "words": words}
            print(json.dumps(entry), file=manifest)
    datasets = [{"name": "tones", "path": "tones.jsonl"}]
    suite = {"warmup": 0, "datasets": datasets, "systems": systems, "measure": measure, **fields}
    (folder / "suite.yaml").write_text(yaml.safe_dump(suite))
    return folder / "suite.yaml"


def run_suite(folder, systems, measure, **fields):
    return asrbench.run(write_suite(folder, systems, measure, **fields), folder / "out")
