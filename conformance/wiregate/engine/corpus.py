"""What a campaign leaves for the next: its findings, and how far it got."""

from pathlib import Path
from typing import Literal

import tomli_w
from pydantic import Field, NonNegativeInt

from wiregate.engine.files import Strict, read_toml, validate, write_text

PROGRESS_FILE = "progress.toml"


class Progress(Strict):
    """`progress.toml` in a corpus folder, beside the replay files of its findings."""

    format: Literal[1]
    rounds: dict[str, NonNegativeInt] = Field({}, description="Each case's next unused round.")


def load_progress(folder: Path) -> Progress:
    path = folder / PROGRESS_FILE
    return validate(Progress, read_toml(path), str(path)) if path.exists() else Progress(format=1)


def save_progress(folder: Path, progress: Progress) -> None:
    write_text(folder / PROGRESS_FILE, tomli_w.dumps(progress.model_dump()))
