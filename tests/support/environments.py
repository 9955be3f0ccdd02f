"""A Python with the packages that a product under test needs, and that wiregate does not."""

import subprocess
import sys
import venv


def python_with(requirements, folder):
    """It is kept in `folder`, for the next run."""
    python = folder / ".venv" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        venv.create(folder / ".venv", with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-qr", requirements], check=True)
    return python
