"""One entry of a suite's `datasets:`."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema, field_validator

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
]
Text = Annotated[str, Field(min_length=1)]
NORMALIZERS = ("auto", "english", "basic", "none", "leaderboard")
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
    channel: int | None = Field(None, ge=0, strict=True, description="From 0; default: downmix")
    columns: dict[Role, str | None] = Field({}, description="The manifest's column for each role")
    audio_root: Text | None = Field(None, description="Where relative audio paths start")
    word_times: Text | None = Field(None, description="A CTM file, or a folder of TextGrids")
    normalizer: Normalizer | None = Field(None, description="Default: the suite's")
    keywords: list[Text] | Text = Field([], description="Phrases, or a file with one on each line")
    snr_db: list[Annotated[float, Field(ge=-30, le=100, strict=True)]] = Field(
        [], description="Add a noisy copy of each clip at each of these ratios"
    )
    keep_clean: bool = Field(True, description="Keep the originals beside their noisy copies")
    allow_commands: bool = Field(False, description="Run the shell commands in the manifest")

    @field_validator("snr_db")
    @classmethod
    def _distinct(cls, ratios: list[float]) -> list[float]:
        if len({f"{ratio:g}" for ratio in ratios}) < len(ratios):
            raise ValueError("a ratio is given twice")
        return ratios
