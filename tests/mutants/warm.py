"""Loaded once by the fork server: every library that the reference uses."""

import gc
from importlib import import_module

from wiregate.engine.reference import adapter_modules

for name in adapter_modules().values():
    import_module(name)
for name in ("anyio._backends._asyncio", "httpcore", "uvicorn.protocols.http.h11_impl", "wsproto"):
    import_module(name)
gc.freeze()
