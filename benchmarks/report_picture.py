"""Photograph the top of a run's report.html, for the README. It needs Chromium on the PATH."""

import argparse
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

WIDTH = 1200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a run's folder")
    parser.add_argument("--out", type=Path, default=Path("docs/images/report.png"))
    options = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on the PATH")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, device_scale_factor=1.5)
        page.goto((options.folder / "report.html").absolute().as_uri())
        height = page.evaluate(
            "document.querySelector('#answer').getBoundingClientRect().bottom + 12"
        )
        top = {"x": 0, "y": 0, "width": WIDTH, "height": height}
        page.screenshot(path=options.out, full_page=True, clip=top)
    print(f"Wrote {options.out}")


if __name__ == "__main__":
    main()
