"""Each case as a pytest test.

    from wiregate.pytest_plugin import conformance

    test_wiregate = conformance(adapter=my_adapter, profiles=["m1-server"])

pytest loads this module in every session, so the runner is imported only once a gate is found.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from wiregate.pytest_plugin.summary import Summary

__all__ = ["conformance"]


def conformance(**settings: Any) -> Callable[[], None]:
    """A gate: assign it to a name that starts with `test_`, in a test module.

    It takes the keys of `wiregate.toml`, which override that file, and these:

    adapter: a command, or a `wiregate_kit.Adapter` to call in this process.
    app: an ASGI app to serve on loopback. `url` may then hold `{port}`.
    token: the server's token, in place of `token_file`.
    config: a file in place of `wiregate.toml`.
    """

    def without_the_plugin() -> None:
        pytest.fail("wiregate's plugin is not loaded; add -p wiregate.pytest_plugin", pytrace=False)

    vars(without_the_plugin)["wiregate_settings"] = settings
    return without_the_plugin


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("wiregate")
    group.addoption("--wiregate-seed", type=int, metavar="N", help="Seed for generated cases.")
    group.addoption("--wiregate-effort", type=float, metavar="X", help="X times as many inputs.")
    group.addoption(
        "--wiregate-strict", action="store_true", default=None, help="Fail on a broken SHOULD too."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "wiregate: a conformance case")
    config.pluginmanager.register(Summary(), "wiregate-summary")


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(
    collector: pytest.Collector, name: str, obj: object
) -> pytest.Collector | None:
    # Any object of the user's module comes here, and a lazy proxy must not be woken.
    if type(obj) is not type(conformance) or "wiregate_settings" not in vars(obj):
        return None
    from wiregate.pytest_plugin.nodes import Gate

    return Gate.from_parent(collector, name=name, settings=vars(obj)["wiregate_settings"])


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """`pytest wiregate.toml`. A file that is only passed on the way starts no command."""
    if not (file_path.match("wiregate*.toml") and parent.session.isinitpath(file_path)):
        return None
    from wiregate.pytest_plugin.nodes import ConfigFile

    return ConfigFile.from_parent(parent, path=file_path)
