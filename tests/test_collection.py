"""pytest passes over some folder names in silence, so make sure that it passes over none here."""

import re
import subprocess
import sys
from pathlib import Path

from support import ROOT


def test_every_test_file_is_collected():
    arguments = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-n0"]
    listing = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    collected = {ROOT / line.partition("::")[0] for line in listing.splitlines() if "::" in line}
    has_tests = re.compile(r"^(def test_|class Test)", re.MULTILINE)
    written = {p for p in (ROOT / "tests").rglob("*.py") if has_tests.search(p.read_text("utf-8"))}
    assert written - collected == set()
    assert Path(__file__) in written
