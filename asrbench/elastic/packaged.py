"""Where checkpoints are: the packaged ones by name, and others by path."""

from pathlib import Path

from asrbench.errors import InputError

PACKAGED = Path(__file__).with_name("checkpoints")


def packaged_checkpoints() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PACKAGED.glob("*.safetensors"))}


def find_checkpoint(name: str, base_dir: Path, key: str = "checkpoint") -> Path:
    packaged = packaged_checkpoints()
    path = packaged.get(name) or base_dir / Path(name).expanduser()
    if path.is_dir():
        path /= "model.safetensors"
    if not path.is_file():
        raise InputError(
            f"{key}: there is no file {path}. Give the path of one that `asrbench train` "
            f"wrote, or one of: {', '.join(packaged)}"
        )
    return path
