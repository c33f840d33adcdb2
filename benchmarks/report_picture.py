"""The README's picture of a report, with the report's size and the time that it takes to open.

    python -m benchmarks.report_picture runs/regression/report.html docs/figures/report.png

It needs Playwright, and Chromium on PATH.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
WIDTH = 1160


def main(report: Path, picture: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, device_scale_factor=1.5)
        page.goto(report.resolve().as_uri(), wait_until="commit")
        print(f"size: {report.stat().st_size / 1e6:.1f} MB")
        for moment, selector in [
            ("the verdict shows", "#verdict"),
            ("the main figure shows", "#curves-figure .panels > div:last-child svg"),
            ("every figure is drawn", "body[aria-busy=false]"),
        ]:
            page.wait_for_selector(selector)
            print(f"{moment}: {page.evaluate('performance.now()') / 1000:.1f} s")
        # From the top to the end of the main figure.
        height = page.evaluate("document.querySelector('header').getBoundingClientRect().bottom")
        area = {"x": 0, "y": 0, "width": WIDTH, "height": height + 20}
        page.screenshot(path=picture, clip=area, full_page=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
