"""Each case as a pytest test.

    from wiregate.pytest_plugin import conformance

    test_wiregate = conformance(adapter=my_adapter, profiles=["m1-server"])

pytest loads this module in every session, so the runner is imported only once a gate is found.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from wiregate.pytest_plugin.summary import Summary
from wiregate.pytest_plugin.uncollected import UncollectedGates

__all__ = ["conformance"]


def conformance(**settings: Any) -> Callable[[], None]:
    """A gate: assign it to a name that starts with `test_`, in a test module.

    It takes the keys of `wiregate.toml`, which override that file, and these:

    adapter: a command, or a `wiregate_kit.Adapter` to call in this process.
    app: an ASGI app to serve on loopback. `url` may then hold `{port}`. As "module:name", it is
        imported once `environment` is set.
    token: the server's token, in place of `token_file`.
    config: a file in place of `wiregate.toml`.
    """

    def without_the_plugin() -> None:
        pytest.fail("wiregate's plugin is not loaded; add -p wiregate.pytest_plugin", pytrace=False)

    vars(without_the_plugin)["wiregate_settings"] = settings
    if UncollectedGates.active:
        caller = sys._getframe(1)
        UncollectedGates.active[-1].made(
            without_the_plugin, caller.f_code.co_filename, caller.f_lineno
        )
    return without_the_plugin


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    uncollected = UncollectedGates()  # This early, since a conftest.py may make a gate.
    UncollectedGates.active.append(uncollected)
    pluginmanager.register(uncollected, "wiregate-uncollected")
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

    uncollected: Any = collector.config.pluginmanager.get_plugin("wiregate-uncollected")
    uncollected.found(obj)
    return Gate.from_parent(collector, name=name, settings=vars(obj)["wiregate_settings"])


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """`pytest wiregate.toml`. A file that is only passed on the way starts no command."""
    if file_path.suffix.lower() != ".toml" or not file_path.name.lower().startswith("wiregate"):
        return None
    # Not `isinitpath`: pytest drops an argument that lies inside another, as in `. wiregate.toml`.
    folder = parent.config.invocation_params.dir
    named = ((folder / argument.partition("::")[0]).resolve() for argument in parent.config.args)
    if file_path.resolve() not in named:
        return None
    from wiregate.pytest_plugin.nodes import ConfigFile

    return ConfigFile.from_parent(parent, path=file_path)
