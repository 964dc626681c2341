"""The manual's pages, and the code blocks in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.S | re.M)
    return [body for language, body in found if language in languages]


def commands(page):
    lines = [line for body in blocks(page, "sh") for line in body.replace("\\\n", "").splitlines()]
    typed = re.findall(r"^\$ (.*)", "".join(blocks(page, "console")), re.M)
    return [line for line in [*lines, *typed] if line.strip()]
