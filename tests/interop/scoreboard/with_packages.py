"""Runs a Python adapter with the scoreboard's packages: `with_packages.py NAME [ARGUMENT]...`."""

import runpy
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE / "adapters"), str(HERE / "build")]
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__")
