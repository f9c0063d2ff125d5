"""The HTML report, read as a browser reads it."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

HOSTILE = "<img src=x onerror=document.title=1>'\"&$(touch pwned).png"

# Works the controls as a user would, and leaves what it saw in the page.
PROBE = """<script>addEventListener("load", () => {
  const one = selector => document.querySelector(selector);
  const slide = (input, value) => { input.value = value; input.dispatchEvent(new Event("input")); };
  const width = () => one(".after img").getBoundingClientRect().width;
  const before = width();
  slide(one(".slider"), 20);
  slide(one("#zoom"), 2);
  document.body.dataset.seen = JSON.stringify({
    heading: one("h1").textContent,
    command: one("#command").textContent,
    verdict: one("#verdict").textContent,
    clip: getComputedStyle(one(".before")).clipPath,
    zoom: width() / before,
    images: [...document.images].map(image => [image.alt, image.naturalWidth]),
  });
})</script>"""


def seen_in_browser(page):
    Path("probed.html").write_text(Path(page).read_text() + PROBE)
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=profile --dump-dom"
    line = [
        "chromium",
        *options.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        Path("probed.html").resolve().as_uri(),
    ]
    dom = subprocess.run(line, capture_output=True, text=True, timeout=300).stdout
    return json.loads(html.unescape(re.search('data-seen="([^"]*)"', dom)[1]))


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_works_and_its_command_repeats_the_run(pellucid, calibration):
    pellucid("degrade", "photo.png", "--blur", "gaussian:1.5", "--noise", 0.01, "-o", HOSTILE)
    pellucid(
        "restore",
        HOSTILE,
        "--blur",
        "gaussian:1.5",
        "--calibration",
        calibration,
        "-o",
        "out.png",
        "--report",
        "report.html",
    )
    seen = seen_in_browser("report.html")
    assert seen["heading"] == HOSTILE
    assert "fits the measurement" in seen["verdict"]
    assert "80%" in seen["clip"] and seen["zoom"] == pytest.approx(4)
    assert seen["images"][:4] == [["after", 64], ["before", 64], ["error map", 64], ["residual", 64]]
    assert [name for name, width in seen["images"][4:] if width >= 5] == ["kernel"]

    first = Path("out.png").read_bytes()
    os.remove("out.png")
    path = f"{Path(pellucid.path).parent}:{os.environ['PATH']}"
    subprocess.run(["sh", "-c", seen["command"]], check=True, env=os.environ | {"PATH": path})
    assert Path("out.png").read_bytes() == first and not Path("pwned").exists()


def test_a_wide_picture_is_reduced_and_shown_in_parts(pellucid, photo):
    Image.fromarray(np.tile(photo[:4, :, 0], (1, 130))).save("wide.png")
    pellucid("restore", "wide.png", "--noise", 0.02, "-o", "out.png", "--report", "report.html")
    page = Path("report.html").read_text()
    assert "Whole, reduced 2 times" in page and page.count("Full detail at") == 3
    assert {source[:11] for source in re.findall("(?:src|href)='([^']*)'", page)} == {"data:image/"}
