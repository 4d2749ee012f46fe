"""Where things are in the checkout."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE.parents[1]
EXAMPLES = ROOT / "examples"
CACHE = ROOT / "build" / "bench"
PANTILE = Path(os.environ.get("PANTILE_BIN") or ROOT / "build" / "bin" / "pantile").absolute()
