"""LibriSpeech, from OpenSLR."""

import os
from pathlib import Path
from typing import Any

from asrbench.data.named.cache import NamedSet, unpack, verify
from asrbench.errors import InputError, suggest

SITE = "https://www.openslr.org"
#: As torchaudio lists them.
SHA256 = {
    "dev-clean": "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
    "dev-other": "12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365",
    "test-clean": "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
    "test-other": "d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29",
    "train-clean-100": "d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2",
    "train-clean-360": "146a56496217e96c14334a160df97fffedd6e0a04e66b9c5af0d40be3c792ecf",
    "train-other-500": "ddb22f27f96ec163645d53215559df6aa36515f26e01dd70798188350adcb6d2",
}


class LibriSpeech(NamedSet):
    language = "en"

    def __init__(self, split: str) -> None:
        if split not in SHA256:
            raise InputError(f"LibriSpeech has no split {split!r}. {suggest(split, list(SHA256))}")
        site = os.environ.get("ASRBENCH_OPENSLR") or SITE
        self._file, self._sha256 = f"{split}.tar.gz", SHA256[split]
        self._url = f"{site.rstrip('/')}/resources/12/{self._file}"
        self.key, self.entry = ("librispeech", split), f"LibriSpeech/{split}"
        self.about = f"LibriSpeech's {self._file} from {site.rpartition('@')[2]}"

    def pin(self) -> dict[str, Any]:
        return {"file": self._file, "sha256": self._sha256}

    def download(self, pin: dict[str, Any], scratch: Path, into: Path) -> None:
        import httpx

        archive = scratch / self._file
        try:
            self._save(archive)
        except httpx.HTTPStatusError as error:
            raise InputError(f"{self.about}: HTTP {error.response.status_code}") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise InputError(f"cannot download {self.about}: {error}. Run again") from None
        verify(archive, self._sha256)
        unpack(archive, into)

    def _save(self, archive: Path) -> None:
        """Download the archive, or the rest of it where the server can send a range."""
        import httpx
        from rich import progress
        from rich.console import Console

        have = archive.stat().st_size if archive.exists() else 0
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
        with httpx.stream(
            "GET", self._url, headers=headers, follow_redirects=True, timeout=60
        ) as answer:
            if answer.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # It was all here.
            answer.raise_for_status()
            have *= answer.status_code == httpx.codes.PARTIAL_CONTENT
            left = answer.headers.get("Content-Length")
            columns = *progress.Progress.get_default_columns(), progress.DownloadColumn()
            with (
                archive.open("ab" if have else "wb") as file,
                progress.Progress(*columns, console=Console(stderr=True)) as bar,
            ):
                total = have + int(left) if left else None
                task = bar.add_task(self._file, total=total, completed=have)
                for block in answer.iter_raw():
                    bar.advance(task, file.write(block))
