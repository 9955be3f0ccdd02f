"""Headless Chromium for tests. Import `browser` into the test module that needs it."""

import pytest

from tests.support.programs import require_program

PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "chrome")
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    # Chromium looks up its maker's hosts at every start; only loopback resolves.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1",
]


@pytest.fixture
def browser():
    """Lasts one test: Playwright holds this thread's event loop, which `asyncio.run` needs."""
    from playwright.sync_api import sync_playwright

    program = require_program(*PROGRAMS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield chromium
        chromium.close()
