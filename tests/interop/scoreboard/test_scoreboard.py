"""Public packages against their standards. docs/scoreboard.md reads each verdict."""

import json
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.cli import ROOT, command_line
from tests.support.node import npm, npm_install
from tests.support.programs import require_program

HERE = Path(__file__).parent
ADAPTERS = HERE / "dist" / HERE.relative_to(ROOT) / "adapters"
NO_CONNECTION, NO_PKCE = 'absent = ["sse-connection"]', 'absent = ["device-flow-pkce"]'
OIDC = f'{NO_PKCE}\n[binding.device-flow]\ndevice_authorization = "/device/auth"'
# What a package promises that sorts the names and leaves the rest to JSON.stringify.
OUTPUT = (
    "no-whitespace *-order structure-kept string-escapes raw-characters no-normal* number-* neg*"
)
OUTPUT_ONLY = f"rules = {json.dumps([f'canonical-json.{rule}' for rule in OUTPUT.split()])}"


def node(name, *arguments):
    return ["node", ADAPTERS / f"{name}.js", *arguments]


def python(name, *arguments):
    return [sys.executable, HERE / "with_packages.py", f"pypi_{name}", *arguments]


PACKAGES = {
    "eventsource": (node("eventsource"), ""),
    "eventsource-parser": (node("eventsource-parser"), NO_CONNECTION),
    "@microsoft/fetch-event-source": (node("fetch-event-source"), ""),
    "httpx-sse": (python("httpx_sse"), NO_CONNECTION),
    "sseclient-py": (python("sseclient"), NO_CONNECTION),
    "openid-client": (node("openid-client"), NO_PKCE),
    "msal": (python("msal"), NO_PKCE),
    "oidc-provider": (node("oidc-provider"), OIDC),
    "authlib": (python("authlib"), NO_PKCE),
    "canonicalize": (node("stable-json", "canonicalize"), ""),
    "json-canonicalize": (node("stable-json", "json-canonicalize", "canonicalize"), ""),
    "rfc8785": (python("stable_json", "rfc8785", "dumps"), ""),
    "jcs": (python("stable_json", "jcs", "canonicalize"), ""),
    **{
        name: (node("stable-json", name), OUTPUT_ONLY)
        for name in ("json-stable-stringify", "fast-json-stable-stringify", "safe-stable-stringify")
    },
}


def rows():
    """The page's version and broken MUSTs for each package."""
    page = (ROOT / "docs" / "scoreboard.md").read_text("utf-8")
    found = re.findall(r"^\| (?:npm|PyPI) `(.+?)` (\S+) \|.*\|(.*)\|$", page, re.M)
    return {name: (pinned, set(re.findall("`(.+?)`", rules))) for name, pinned, rules in found}


@pytest.fixture(scope="module")
def installed():
    require_program("node")
    npm(npm_install(HERE), "run", "build")
    wanted, stamp = HERE / "requirements.txt", HERE / "build" / "requirements.txt"
    if not stamp.exists() or stamp.read_bytes() != wanted.read_bytes():
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", stamp.parent, "-r", wanted], check=True)
        stamp.write_bytes(wanted.read_bytes())


def test_the_page_lists_each_package_at_its_pinned_version():
    pins = json.loads((HERE / "package.json").read_bytes())["dependencies"]
    pins |= dict(re.findall("(.+)==(.+)", (HERE / "requirements.txt").read_text()))
    pins["rfc8785"] = version("rfc8785")
    assert {name: row[0] for name, row in rows().items()} == {n: pins[n] for n in PACKAGES}


@pytest.mark.interop
@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("name", PACKAGES)
def test_it_gets_the_verdict_on_the_page(wiregate, tmp_path, name):
    adapter, settings = PACKAGES[name]
    (tmp_path / "wiregate.toml").write_text(settings)

    run = wiregate("run", "--adapter", command_line(*adapter), "--jobs", 1)

    assert run.results("error", "unsupported") == [], run.text
    broken = {result["broken"] for result in run.results("fail")}
    assert (broken, run.status) == (rows()[name][1], 1 if broken else 0), run.text
