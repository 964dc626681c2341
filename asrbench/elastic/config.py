"""The settings of a model: one that is trained from nothing, or an adapted Parakeet."""

from abc import abstractmethod
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

RATE = 16_000
HOP = 160


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Chunking(Strict):
    """What a model sees of the audio, and the widths that it is trained at."""

    #: Without it each chunk is convolved alone, with zeros in place of the frames before it.
    boundary_aware: bool = True
    #: Frames before a chunk that each layer attends to.
    left_frames: int = Field(default=32, ge=0)
    #: Frames after a chunk that the whole encoder sees, at any depth.
    right_frames: int = Field(default=1, ge=0)
    #: Training draws each batch's chunk width log-uniformly from this range,
    chunk_ms: tuple[PositiveInt, PositiveInt] = (160, 1200)
    #: except for this share of batches, which see whole utterances.
    full_context: float = Field(default=0, ge=0, le=1)
    #: Taken from the blank's logit when decoding. A token whose probability is spread over several
    #: frames may win on none of them, and this gets such tokens out.
    blank_penalty: float = 0

    @model_validator(mode="after")
    def check_widths(self) -> Self:
        low, high = self.chunk_ms
        if low > high or low % self.frame_ms or high % self.frame_ms:
            raise ValueError(f"chunk_ms must be [low, high], in multiples of {self.frame_ms}")
        return self

    @property
    @abstractmethod
    def stride(self) -> int:
        """Mel frames for each encoder frame."""

    @property
    def frame_ms(self) -> int:
        return self.frame_samples * 1000 // RATE

    @property
    def frame_samples(self) -> int:
        return self.stride * HOP

    @property
    def lookahead_ms(self) -> int:
        """All the audio past a chunk that affects it. The front end is causal and adds none."""
        return self.right_frames * self.frame_ms

    @property
    def offline_chunk_ms(self) -> int | None:
        """The widest context that the model was trained on. None is the whole utterance."""
        return None if self.full_context else self.chunk_ms[1]

    def frames(self, samples: int) -> int:
        """Encoder frames in so much audio, counting a partly filled last one."""
        return -(-samples // self.frame_samples)

    def chunk_end(self, chunk: int, chunk_ms: int) -> int:
        """The frame at which the model's chunk number `chunk`, counted from 1, ends.

        The grid is early by the look-ahead, so that the audio of fed chunk k holds all that step
        k needs. A width that is not a whole number of frames alternates between its neighbours.
        """
        return max(0, chunk * chunk_ms // self.frame_ms - self.right_frames)


class ModelConfig(Chunking):
    """A model that is trained from nothing. The small model's baselines are values of this type."""

    #: conv: 80 log-mels of 25 ms under two strided convolutions, for 40 ms frames.
    #: stacked: 128 log-mels of 32 ms, stacked 4 and subsampled 3, for 30 ms frames.
    front_end: Literal["conv", "stacked"] = "conv"
    front_channels: PositiveInt = 32
    block: Literal["conformer", "transformer"] = "conformer"
    layers: PositiveInt = 6
    dim: PositiveInt = 96
    heads: PositiveInt = 4
    feed_forward: PositiveInt = 384
    kernel: int = Field(default=9, ge=3)
    #: The number of earlier tokens that the predictor sees.
    predictor_context: PositiveInt = 3
    predictor_dim: PositiveInt = 64
    joint_dim: PositiveInt = 128

    @model_validator(mode="after")
    def check_shape(self) -> Self:
        if self.dim % self.heads:
            raise ValueError(f"dim ({self.dim}) must be a multiple of heads ({self.heads})")
        if self.feed_forward < self.dim:
            raise ValueError(f"feed_forward must be at least dim ({self.dim})")
        if self.kernel % 2 == 0:
            raise ValueError("kernel must be odd")
        return self

    @property
    def stride(self) -> int:
        return 4 if self.front_end == "conv" else 3


class ParakeetConfig(Chunking):
    """A pretrained Parakeet TDT model, with low-rank updates that make it stream."""

    #: A name on the Hugging Face Hub, or a folder, in the format of transformers.
    base: str = Field(min_length=1)
    revision: str | None = None
    #: The rank of each matrix's update.
    rank: PositiveInt = 7
    #: Learnt keys and values in each layer, which stand in for the audio that is out of its sight.
    prefix: int = Field(default=8, ge=0)
    left_frames: int = Field(default=70, ge=0)
    #: The pretrained model emits a token as it begins, and knows it from the frames that follow.
    right_frames: int = Field(default=3, ge=0)

    @property
    def stride(self) -> int:
        return 8


#: The precision of a Parakeet's matrix products. `auto` is int8 on an x86 CPU, or else float32.
Precision = Literal["auto", "int8", "float32", "bfloat16"]
