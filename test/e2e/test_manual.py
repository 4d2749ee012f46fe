"""The commands of the README and the tutorials, run as they are written.

A page's `sh` and `python` blocks run in order, as one script. The lines of a `text` block must be
among those that the block before it printed. There `...` is any text, and a decimal may be a
little off, since CPUs round differently.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from bench.paths import EXAMPLES, PANTILE, ROOT
from harness import output_of

PAGES = ["README.md", "docs/tutorial-cpu.md", "docs/tutorial-fpga.md"]
DECIMAL = r"(\d+\.\d+)"
SEPARATOR = "== next block =="
# What CI has done by the time that these tests run, or does after them.
SET_UP = r"(?m)^(\./dev (\w+)|sudo apt-get install (\S+)).*"


def is_set_up(match):
    _, command, package = match.groups()
    if command:
        return f"./dev {command}\n" in (ROOT / ".ci/run").read_text()
    return package in (ROOT / "dev").read_text()


def matches(expected, line):
    pieces = re.split(DECIMAL, expected)
    texts = (".*".join(map(re.escape, piece.split("..."))) for piece in pieces[::2])
    found = re.fullmatch(DECIMAL.join(texts), " ".join(line.split()))
    return bool(found) and list(map(float, found.groups())) == pytest.approx(
        list(map(float, pieces[1::2])), rel=0.03
    )


def make_checkout(root):
    """Lays out what a reader has after `./dev build`, where the commands can write freely."""
    (root / "build").mkdir()
    (root / "examples").symlink_to(EXAMPLES)
    (root / "build/bin").symlink_to(PANTILE.parent)
    (root / "build/python").symlink_to(ROOT / "build/python")
    (root / ".venv").symlink_to(sys.prefix)


@pytest.mark.parametrize("page", PAGES)
def test_commands_give_what_the_page_shows(page, tmp_path):
    text = (ROOT / page).read_text()
    assert all(map(is_set_up, re.finditer(SET_UP, text)))
    commands, shown = [], []
    for kind, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
        if kind == "text":
            shown[-1] += block.splitlines()
        elif kind in ("sh", "python"):
            python = f"python - <<'END'\n{block}END\n"
            commands.append(re.sub(SET_UP, "", block) if kind == "sh" else python)
            shown.append([])
    # With the files in the cache, `hf download` only copies them.
    for repository, files in re.findall(r"hf download (\S+) (.*) --local-dir", text):
        for file in files.split():
            hf_hub_download(repository, file)

    make_checkout(tmp_path)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    script = "set -euo pipefail\nexec 2>&1\n" + f"echo '{SEPARATOR}'\n".join(commands)
    result = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    )
    assert result.returncode == 0, result.stdout
    print(result.stdout)
    for expected_lines, printed in zip(shown, result.stdout.split(SEPARATOR), strict=True):
        for expected in expected_lines:
            assert any(matches(expected, line) for line in printed.splitlines()), expected


def test_the_chart_shows_the_table():
    drawn = output_of(
        sys.executable, ROOT / "tools/reference/chart.py", ROOT / "docs/performance.md"
    )
    assert drawn == (ROOT / "docs/images/speed.svg").read_text(), "run ./dev docs"


def find_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = Path(page.parent, path) if path else page
            if not target.exists() or (anchor and anchor not in find_anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
