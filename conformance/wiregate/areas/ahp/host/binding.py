"""How to reach a host that --url alone cannot name."""

from pathlib import Path

from pydantic import Field

from wiregate.engine.files import Strict


class HostBinding(Strict):
    entry: Path | None = Field(
        None, description="A registry entry file. Its address and token replace those of --url."
    )
