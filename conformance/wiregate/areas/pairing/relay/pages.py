"""The approval page, as a browser or a stranger's script meets it."""

import re
from collections.abc import Iterator

import httpx

from wiregate.areas.pairing.relay.markup import Page, PageForm
from wiregate.areas.pairing.relay.scene import PRIVATE, Pairing, RelayScene
from wiregate.live.credentials import NO_CREDENTIAL, Credential

HOSTILE_NAMES = {
    "element": "<wg-mark>x</wg-mark>",
    "double-quoted-attribute": 'x" wg-mark="1',
    "single-quoted-attribute": "x' wg-mark='1",
    "script": "</script></title><wg-mark>",
}
# For escapes that are made once only, on one line only, before something is decoded, for HTML
# where a script is, or for short names only.
SUBTLER_NAMES = (
    "<<>><wg-mark>\"\"'' wg-mark=1 ",
    "a\n</textarea>--><wg-mark a='",
    "%3Cwg-mark%3E &lt;wg-mark&gt; \uff1cwg-mark\uff1e \\074wg-mark\\076",
    "a'+wgMark+'b\"+wgMark+\"c wg-mark=1 ",
    "<wg-mark>é" + "x" * 80,
)
DECISIONS = {"action": "approve", "decision": "approve", "approve": "true", "confirm": "yes"}

_OTHER_FORMS = re.compile("revoke|deny|log.?out|sign.?out", re.IGNORECASE)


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

    async def browse(
        self,
        url: httpx.URL,
        credential: Credential,
        method: str = "GET",
        form: dict[str, str] | None = None,
    ) -> Page:
        """It follows redirects within the relay."""
        origin = f"{url.scheme}://{url.netloc.decode()}"
        for _ in range(5):
            headers = (*credential.headers, *([("origin", origin)] if form else []))
            at = credential.onto(str(url))
            page = await self.dial.request(method, at, "browser", headers=headers, data=form)
            if not page.has_redirect_location:
                break
            url = url.join(page.headers["location"])
            if url.netloc != page.request.url.netloc:
                break
            method, form = "GET" if method == "POST" else method, None
        return Page(page, credential)

    async def submit(self, form: PageForm, credential: Credential) -> Page:
        if form.method == "GET":
            return await self.browse(form.action.copy_with(params=form.fields), credential)
        return await self.browse(form.action, credential, "POST", form.fields)

    async def press(self, page: Page, approve: bool) -> list[Page]:
        """Its reader presses Approve or Deny, if it has one such button, and gets the answer.

        Nothing may count on the decision: the page may need a script, or a cookie of its own.
        """
        forms = page.pressed(approve)
        return [await self.submit(forms[0], page.reader)] if len(forms) == 1 else []

    def approvals(
        self, pairing: Pairing, seen: Page | None = None
    ) -> Iterator[tuple[httpx.URL, dict[str, str]]]:
        """Forms that might approve it: a guess, and those of a page."""
        url, code = self.page_url(pairing), pairing.code
        guess = {"code": code, "user_code": code, **DECISIONS}
        yield url, guess
        if seen is None:
            return
        for form in seen.forms[:3]:
            known = form.fields | seen.buttons_of(form)
            words = [word for pair in known.items() for word in pair if len(word) < 16]  # No token.
            if not _OTHER_FORMS.search(f"{form.action.path} {words}"):
                yield form.action, guess | {k: v for k, v in known.items() if v or k not in guess}

    async def approve_as_stranger(
        self, pairing: Pairing, credential: Credential = NO_CREDENTIAL, seen: Page | None = None
    ) -> None:
        own = await self.browse(self.page_url(pairing), credential)
        await self.press(own, True)
        for url, form in self.approvals(pairing, seen or own):
            for body in ({"data": form}, {"json": form}):
                at = credential.onto(str(url))
                await self.dial.request("POST", at, "stranger", headers=credential.headers, **body)
