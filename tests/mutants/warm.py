"""Loaded once by the fork server: every library that the reference uses, but not the reference."""

import gc
import pkgutil
import sys
from importlib import import_module

import wiregate.refadapter

for module in pkgutil.iter_modules(wiregate.refadapter.__path__, "wiregate.refadapter."):
    if not module.name.endswith("__main__"):
        import_module(module.name)
for name in ("anyio._backends._asyncio", "httpcore", "uvicorn.protocols.http.h11_impl", "wsproto"):
    import_module(name)
for name in [name for name in sys.modules if name.startswith("wiregate")]:
    del sys.modules[name]
gc.freeze()
