"""Loaded once by the fork server: every library that the reference uses."""

import gc
import pkgutil
from importlib import import_module

import wiregate.refadapter

for module in pkgutil.iter_modules(wiregate.refadapter.__path__, "wiregate.refadapter."):
    if not module.name.endswith("__main__"):
        import_module(module.name)
for name in ("anyio._backends._asyncio", "httpcore", "uvicorn.protocols.http.h11_impl", "wsproto"):
    import_module(name)
gc.freeze()
