"""The wiregate adapter kit for Python 3.11+. It needs only the standard library.

    serve("my-server", "1.0", {"canonicalize": lambda p: {"canonical": canonical(p["json"])}})

A parameter `x_b64` arrives as bytes under `x`, and bytes returned under `y` leave as `y_b64`.
"""

from .adapter import Adapter, Instance, Op, Params, Refused, Unsupported, serve

__all__ = ["Adapter", "Instance", "Op", "Params", "Refused", "Unsupported", "serve"]
