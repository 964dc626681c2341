"""One entry of a suite's `datasets:`."""

import re
from pathlib import PurePath
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictFloat,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from asrbench.errors import suggest

Format = Literal[
    "jsonl",
    "librispeech",
    "kaldi",
    "lhotse",
    "commonvoice",
    "csv",
    "audiofolder",
    "parquet",
    "sphinx",
    "folder",
    "srt",
    "vtt",
    "stm",
    "ctm",
    "nlp",
]
Role = Literal[
    "audio",
    "text",
    "id",
    "speaker",
    "language",
    "offset",
    "duration",
    "end",
    "channel",
    "words",
    "entities",
    "markup",
]
Text = Annotated[str, Field(min_length=1)]
NORMALIZERS = ("auto", "spoken", "english", "basic", "none", "leaderboard")
_OWN_FUNCTION = r"^.+\.py:\w+$"


def check_normalizer(name: str) -> str:
    if name not in NORMALIZERS and not re.match(_OWN_FUNCTION, name):
        raise ValueError(
            f"{name!r} is no normalizer. {suggest(name, NORMALIZERS)} "
            "For one of your own, say ./file.py:function"
        )
    return name


Normalizer = Annotated[
    str,
    AfterValidator(check_normalizer),
    WithJsonSchema(
        {"type": "string", "anyOf": [{"enum": [*NORMALIZERS]}, {"pattern": _OWN_FUNCTION}]}
    ),
]


Ratio = Annotated[float, Field(ge=-30, le=100, strict=True)]
DEFAULT_KBPS = {"opus": 12, "mp3": 24}
MAX_REVERB_S = 10
_SHORTHANDS: dict[str, dict[str, object]] = {
    "phone": {"phone": True},
    "reverb": {"reverb": 0.5},
    "codec": {"codec": "opus"},
    **{codec: {"codec": codec} for codec in DEFAULT_KBPS},
}


class DegradeSpec(BaseModel):
    """One degraded copy of a dataset."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    reverb: StrictFloat | Text | None = Field(
        default=None, description="A time in seconds, or a file or folder of impulse responses"
    )
    noise: Text | None = Field(default=None, description="A file or a folder. Default: white noise")
    snr_db: Ratio | None = None
    codec: Literal["opus", "mp3"] | None = None
    kbps: int | None = Field(default=None, ge=6, le=64, strict=True)
    phone: bool = Field(default=False, description="8 kHz and µ-law")

    @property
    def bit_rate_kbps(self) -> int:
        return self.kbps or DEFAULT_KBPS.get(self.codec or "", 0)

    @property
    def label(self) -> str:
        """Such as `5 dB cafe, phone`."""
        steps = []
        if isinstance(self.reverb, str):
            steps.append(f"{PurePath(self.reverb).stem} reverb")
        elif self.reverb is not None:
            steps.append(f"{self.reverb:g} s reverb")
        if self.snr_db is not None:
            steps.append(f"{self.snr_db:g} dB {PurePath(self.noise or 'noise').stem}")
        if self.codec:
            steps.append(f"{self.codec} {self.bit_rate_kbps} kbps")
        return ", ".join(steps + ["phone"] * self.phone)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.noise and self.snr_db is None:
            raise ValueError("noise needs its ratio, as in {noise: cafe.wav, snr_db: 10}")
        if self.kbps and not self.codec:
            raise ValueError("kbps needs a codec, as in {codec: opus, kbps: 12}")
        if self.codec == "mp3" and self.bit_rate_kbps % 8:
            raise ValueError("an MP3's kbps is a multiple of 8")
        if isinstance(self.reverb, float) and not 0 < self.reverb <= MAX_REVERB_S:
            raise ValueError(f"reverb is a time in seconds, above 0 and up to {MAX_REVERB_S}")
        if not self.label:
            raise ValueError("this copy changes nothing. Give it reverb, snr_db, codec or phone")
        return self


def _longhand(typed: object) -> object:
    if not isinstance(typed, str):
        return typed
    if typed not in _SHORTHANDS:
        raise ValueError(
            f"there is no degradation {typed!r}. {suggest(typed, list(_SHORTHANDS))} "
            "For noise, say {noise: cafe.wav, snr_db: 10}"
        )
    return _SHORTHANDS[typed]


_Shorthand = Literal["phone", "reverb", "codec", "opus", "mp3"]
Degrade = Annotated[
    DegradeSpec, BeforeValidator(_longhand, json_schema_input_type=_Shorthand | DegradeSpec)
]


class DatasetSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    name: Text
    path: Text
    format: Format | None = None
    language: Text | None = None
    limit: int | None = Field(None, gt=0, strict=True)
    max_duration_s: float | None = Field(None, gt=0, description="Leave out longer clips")
    include: Text | None = Field(None, description="Keep the clips whose id matches this pattern")
    where: dict[str, str | list[str]] = Field({}, description="Keep the clips with these values")
    channel: Annotated[int, Field(ge=0, strict=True)] | Literal["mean"] | None = Field(
        None, description="From 0, or mean. Default: the mean, if they carry the same sound"
    )
    columns: dict[Role, str | None] = Field({}, description="The manifest's column for each role")
    audio_root: Text | None = Field(None, description="Where relative audio paths start")
    word_times: Text | None = Field(None, description="A CTM file, or a folder of TextGrids")
    normalizer: Normalizer | None = Field(None, description="Default: the suite's")
    keywords: list[Text] | Text = Field([], description="Phrases, or a file with one on each line")
    degrade: list[Degrade] = Field([], description="Add a copy of each clip for each of these")
    snr_db: list[Ratio] = Field([], description="Add a copy with white noise at each ratio")
    keep_clean: bool = Field(True, description="Keep the originals beside their degraded copies")
    allow_commands: bool = Field(False, description="Run the shell commands in the manifest")

    @property
    def degradations(self) -> list[DegradeSpec]:
        return [*(DegradeSpec(snr_db=ratio) for ratio in self.snr_db), *self.degrade]

    @field_validator("channel", mode="wrap")
    @classmethod
    def _channel(cls, typed: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(typed)
        except ValidationError:
            raise ValueError(f"must be a number from 0, or mean, not {typed!r}") from None

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        labels = [wanted.label for wanted in self.degradations]
        if repeated := [label for label in labels if labels.count(label) > 1]:
            raise ValueError(f"the copy with {repeated[0]} is asked for twice")
        return self
