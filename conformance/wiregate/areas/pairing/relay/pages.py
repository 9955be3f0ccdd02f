"""The approval page, as a browser or a stranger's script meets it."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser

import httpx

from wiregate.areas.pairing.relay.doors import NO_CREDENTIAL
from wiregate.areas.pairing.relay.scene import PRIVATE, Pairing, RelayScene
from wiregate.live.credentials import Credential

HOSTILE_NAMES = {
    "element": "<wg-mark>x</wg-mark>",
    "double-quoted-attribute": 'x" wg-mark="1',
    "single-quoted-attribute": "x' wg-mark='1",
    "script": "</script></title><wg-mark>",
}
# For escapes that are made once only, on one line only, or before something is decoded.
SUBTLER_NAMES = (
    "<<>><wg-mark>\"\"'' wg-mark=1 ",
    "a\n</textarea>--><wg-mark a='",
    "%3Cwg-mark%3E &lt;wg-mark&gt; \uff1cwg-mark\uff1e",
)
DECISIONS = {"action": "approve", "decision": "approve", "approve": "true", "confirm": "yes"}
FORM_TOKEN_LENGTH = 16

_OTHER_FORMS = re.compile("revoke|deny|log.?out|sign.?out", re.IGNORECASE)

PageForm = tuple[httpx.URL, dict[str, str]]


class Page(HTMLParser):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__()
        self.url, self.text = response.request.url, response.text
        self.marked = False  # It has markup that a device's name spelled.
        self.forms: list[PageForm] = []
        if "html" in response.headers.get("content-type", "html").lower():
            self.feed(self.text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        named = {name: value or "" for name, value in attrs}
        self.marked |= "wg-mark" in (tag, *named)
        value = named.get("value", "")
        if tag == "form" and named.get("action", "").isprintable():
            path = named.get("action", "")
            self.forms.append((self.url.join(path) if path[:1] == "/" else self.url, {}))
        elif tag in ("input", "button") and self.forms and "name" in named:
            known = len(value) < FORM_TOKEN_LENGTH and value.lower() not in ("deny", "reject")
            self.forms[-1][1].update({named["name"]: value} if known else {})


class PageScene(RelayScene):
    def page_url(self, pairing: Pairing) -> httpx.URL:
        """The approval URL, but at the relay even if it names another origin."""
        started, home = pairing.started, httpx.URL(self.url)
        if started.device_code in f"{started.verification_uri} {pairing.approval_url}":
            self.warn(PRIVATE, "the device code is in the approval URL")
        page = home
        for text in (started.verification_uri, pairing.approval_url):
            try:
                page = httpx.URL(text)
            except httpx.InvalidURL:
                page = httpx.URL()
            self.check(page.host, f"the approval URL {text} is no URL", "relay.start-reply")
            if (page.scheme, page.netloc) != (home.scheme, home.netloc):
                self.warn("relay.approval-origin", f"the approval URL {text} is on another origin")
        return home.copy_with(raw_path=page.raw_path)

    async def browse(self, url: httpx.URL, credential: Credential, method: str = "GET") -> Page:
        """It follows redirects within the relay."""
        for _ in range(5):
            page = await self.dial.request(method, str(url), "browser", headers=credential.headers)
            if not page.has_redirect_location:
                break
            url = url.join(page.headers["location"])
            if url.netloc != page.request.url.netloc:
                break
        return Page(page)

    def approvals(self, pairing: Pairing, seen: Page | None = None) -> Iterator[PageForm]:
        """Forms that might approve it: a guess, and those of a page, less their secret tokens."""
        url, code = self.page_url(pairing), pairing.started.user_code
        guess = {"code": code, "user_code": code, **DECISIONS}
        yield url, guess
        for action, fields in seen.forms[:3] if seen else ():
            if action.netloc == url.netloc and not _OTHER_FORMS.search(f"{action.path} {fields}"):
                yield action, guess | fields

    async def approve_as_stranger(
        self, pairing: Pairing, credential: Credential = NO_CREDENTIAL, seen: Page | None = None
    ) -> None:
        own = await self.browse(self.page_url(pairing), credential)
        for url, form in self.approvals(pairing, seen or own):
            for body in ({"data": form}, {"json": form}):
                await self.dial.request(
                    "POST", str(url), "stranger", headers=credential.headers, **body
                )
