"""The reference client's start and polling, against a server that we did not write."""

import asyncio
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import httpx
import pytest

from tests.support.node import npm_install
from tests.support.programs import require_program
from wiregate_kit.clock import VirtualClock
from wiregate_ref.pairing.binding import Binding
from wiregate_ref.pairing.client import Editor, PairingClient
from wiregate_ref.refusal import Refusal

pytestmark = pytest.mark.interop

BINDING = Binding.model_validate(
    {
        "client_id": "desk",
        "start_extra": {"scope": "openid"},
        "routes": {"start": "/device/auth", "claim": "/token"},
    }
)
DEFAULT_INTERVAL_MS = 5000


@pytest.fixture(scope="module")
def provider():
    command = [require_program("node"), "provider.js"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=npm_install(Path(__file__).parent), **pipes) as process:
        yield next(line for line in process.stdout if line.startswith("listening")).split()[-1]


class FirstForm(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.action, self.fields = None, {}
        self.feed(page.text)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "form":
            self.action = self.action or attributes["action"]
        elif tag == "input" and "name" in attributes:
            self.fields[attributes["name"]] = attributes.get("value") or "alice"


def go_through_its_pages(url, **choice):
    with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
        page = browser.get(url)
        for _ in range(4):  # The code, its confirmation, the login and the consent.
            form = FirstForm(page)
            chosen = choice if "confirm" in form.fields else {}
            page = browser.post(page.url.join(form.action), data=form.fields | chosen)
            if chosen:
                return


async def pair(provider, **choice):
    """Two claims while pending, then the owner's choice, then one more."""
    clock, shown = VirtualClock(0), []
    editor = Editor({"user": provider}, {}, {}, "Desk", lambda *s: shown.append(s), clock, BINDING)
    client = PairingClient(editor)
    pairing = asyncio.create_task(client.pair(client.relay()))

    async def next_claim_is_set():
        due_ms = clock.now_ms() + DEFAULT_INTERVAL_MS
        while due_ms not in await clock.advance(clock.now_ms()):
            assert not pairing.done(), pairing.result()
            await asyncio.sleep(0.01)
        return due_ms

    async with asyncio.timeout(120):
        for _ in range(2):
            await clock.advance(await next_claim_is_set())
        due_ms = await next_claim_is_set()
        go_through_its_pages(shown[0][0], **choice)
        await clock.advance(due_ms)
        return await pairing


def test_it_polls_until_the_owner_approves_and_gets_a_working_token(provider):
    bearer = {"authorization": f"Bearer {asyncio.run(pair(provider))}"}

    assert httpx.get(f"{provider}/me", headers=bearer, trust_env=False).json() == {"sub": "alice"}


def test_it_stops_when_the_owner_aborts(provider):
    with pytest.raises(Refusal) as refusal:
        asyncio.run(pair(provider, abort="yes"))

    assert refusal.value.reason == "denied"
