"""RNN-T and TDT models, such as Parakeet, decoded greedily."""

import warnings
from itertools import accumulate
from typing import Any

import torch
import transformers
from transformers.models.parakeet.generation_parakeet import ParakeetRNNTDecoderCache

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.pretrained.buffered import Buffered, Search
from asrbench.adapters.pretrained.words import Token
from asrbench.transcript import Transcript


class Transducer(Buffered):
    name = "RNN-T"
    auto_class: Any = transformers.AutoModelForRNNT

    def set_up(self) -> None:
        config, generation = self.model.config, self.model.generation_config
        self.stride = config.encoder_config.subsampling_factor * self.extractor.hop_length
        # Left unset, the limit on tokens follows the length of the audio.
        generation.max_length = generation.max_new_tokens = None
        self._unspoken = {config.blank_token_id, self.tokenizer.pad_token_id}
        warnings.filterwarnings("ignore", "Using the model-agnostic default `max_length`")
        self.mark_encoder()
        self.encoder.register_forward_hook(self._keep_mask)

    def _keep_mask(self, _encoder: Any, _inputs: Any, output: Any) -> None:
        self._mask = output.attention_mask

    def features(self, audio: list[Audio], decoding: Decoding) -> Any:
        code = self.language(decoding)
        prompt = {"language": code} if self.languages() else {}
        return self.processor(self.padded(audio), sampling_rate=self.rate, **prompt)

    def decode(self, audio: list[Audio], decoding: Decoding) -> list[Transcript]:
        inputs = self.placed_features(audio, decoding)
        with self.adapter.stage("search"):
            found = self.model.generate(**inputs, do_sample=False, num_beams=1)
        with self.adapter.stage("postprocess"):
            frames = self._mask.sum(-1).tolist()
            rows = zip(found.sequences.tolist(), found.durations.tolist(), frames, strict=True)
            return [self.transcript(*row) for row in rows]

    def transcript(self, ids: list[int], durations: list[int], frames: float) -> Transcript:
        """The words of one clip, from each step's token and the frames that it moved on by.

        A batch goes on to the end of its longest clip, so steps past `frames` are left out.
        """
        steps = zip(ids, accumulate(durations, initial=0), durations, strict=False)
        tokens = [
            self.token(token, frame, max(duration, 1))
            for token, frame, duration in list(steps)[1:]
            if token not in self._unspoken and frame < frames
        ]
        text = self.tokenizer.decode([token.id for token in tokens], **self.spelling)
        return Transcript(text.strip(), self.words().add(tokens).all())

    def frames(self, window: Audio, decoding: Decoding) -> Any:
        encoded = self.model.get_audio_features(**self.placed_features([window], decoding))
        return encoded.pooler_output[0, : int(encoded.attention_mask.sum())]

    def search(self) -> Search:
        """The search of `generate`, which itself cannot go on from where it stopped."""
        model, config = self.model, self.model.config
        cache = ParakeetRNNTDecoderCache(config)

        def predict(token: int) -> Any:
            return model.decoder(torch.tensor([[token]], device=model.device), cache=cache)[0, 0]

        predicted = predict(model.generation_config.decoder_start_token_id)
        frame = symbols = 0

        def advance(frames: Any, first: int) -> list[Token]:
            nonlocal predicted, frame, symbols
            tokens = []
            while frame < first + len(frames):
                logits = model.joint(predicted, frames[frame - first])
                token = int(logits[: config.vocab_size].argmax())
                duration = self.duration(logits)
                if token not in self._unspoken:
                    tokens.append(self.token(token, frame, max(duration, 1)))
                if token != config.blank_token_id:
                    predicted, symbols = predict(token), symbols + 1
                if token == config.blank_token_id or symbols >= config.max_symbols_per_step:
                    duration = max(duration, 1)
                if duration:
                    frame, symbols = frame + duration, 0
            return tokens

        return advance

    def duration(self, logits: Any) -> int:
        """The frames that a token moves on by."""
        return 0


class Tdt(Transducer):
    name = "TDT"
    auto_class = transformers.AutoModelForTDT

    def duration(self, logits: Any) -> int:
        config = self.model.config
        return int(config.durations[int(logits[config.vocab_size :].argmax())])
