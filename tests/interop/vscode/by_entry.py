"""Runs beside the real host: points `wiregate run` at the entry that `wiregate discover` finds."""

import json
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    wiregate, (user_data, *arguments) = [sys.executable, "-m", "wiregate"], sys.argv[1:]
    found = subprocess.check_output([*wiregate, "discover", user_data, "--json"])
    [record] = json.loads(found)["records"]
    Path("wiregate.toml").write_text(f"[binding.ahp-host]\nentry = '{record['file']}'\n")
    sys.exit(subprocess.call([*wiregate, "run", "--url", "ws://localhost", *arguments]))
