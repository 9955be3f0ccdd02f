"""Loaded once by the fork server, so that neither a command nor a mutant waits for its imports."""

import gc
from importlib import import_module

from wiregate.engine.reference import adapter_modules

for name in (
    *adapter_modules().values(),
    *("anyio._backends._asyncio", "httpcore", "uvicorn.protocols.http.h11_impl", "wsproto"),
    *("hypothesis.strategies", "jsonschema", "jinja2", "trustme"),
    *("wiregate.cli.main", "wiregate.cli.fuzzing", "wiregate.live.scenarios"),
):
    import_module(name)
gc.freeze()
