"""What a browser makes of a page: its forms, and whether a device's name became markup."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from html import unescape
from html.parser import HTMLParser

import httpx

from wiregate.live.credentials import Credential

_APPROVES = re.compile(r"\b(approve|allow|accept|authori[sz]e)", re.IGNORECASE)
_DENIES = re.compile(r"\b(deny|reject|decline|refuse)", re.IGNORECASE)
_SCRIPT_STRING = re.compile(r"""(["'`])(\\.|(?!\1).)*\1""", re.DOTALL)


@dataclass
class PageForm:
    action: httpx.URL
    method: str
    fields: dict[str, str] = field(default_factory=dict)
    blanks: list[str] = field(default_factory=list)  # The fields to type in.

    def with_code(self, old: str, new: str) -> "PageForm":
        """With another user code wherever it has this one, or else asks for one."""

        def swap(text: str) -> str:
            return text.replace(old, new).replace(old.replace("-", ""), new.replace("-", ""))

        fields = {name: swap(value) for name, value in self.fields.items()}
        action = self.action.copy_with(raw_path=swap(self.action.raw_path.decode()).encode())
        return replace(self, action=action, fields=fields | dict.fromkeys(self.blanks, new))


@dataclass
class _Button:
    form: PageForm
    sends: dict[str, str]
    label: str


class Page(HTMLParser):
    def __init__(self, response: httpx.Response, reader: Credential) -> None:
        super().__init__()
        self.url, self.text, self.reader = response.request.url, response.text, reader
        self.refuses = response.is_error
        self.marked = False  # It has markup that a device's name spelled.
        self.scripted = False  # So it may show more than it holds.
        self.visible = ""
        self.approving_links: list[httpx.URL] = []
        self._link: httpx.URL | None = None
        self.forms: list[PageForm] = []
        self._buttons: list[_Button] = []
        self._form: PageForm | None = None
        self._in_button = False
        if "html" in response.headers.get("content-type", "html").lower():
            self.feed(self.text)

    def shows(self, text: str) -> bool:
        return text in unescape(self.text)

    @property
    def asking(self) -> list[PageForm]:
        """Its forms with one thing to type in."""
        return [form for form in self.forms if len(form.blanks) == 1]

    def pressed(self, approve: bool) -> list[PageForm]:
        """What each button sends that plainly approves, or plainly denies."""
        wanted, other = (_APPROVES, _DENIES) if approve else (_DENIES, _APPROVES)
        return [
            replace(button.form, fields=button.form.fields | button.sends)
            for button in self._buttons
            if wanted.search(button.label) and not other.search(button.label)
        ]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        named = {name: value or "" for name, value in attrs}
        self.marked |= "wg-mark" in (tag, *named)
        handlers = (code for name, code in named.items() if name.startswith("on"))
        self.marked |= any("wgMark" in _SCRIPT_STRING.sub("", code) for code in handlers)
        self.scripted |= tag in ("script", "iframe")
        value = named.get("value", "")
        sends = {named["name"]: value} if "name" in named else {}
        kind = named.get("type", "submit" if tag == "button" else "text").lower()
        self.visible += value if tag == "input" and kind != "hidden" else ""
        if tag == "a":
            self._link = self._at_the_relay(named.get("href", ""))
        elif tag == "form":
            self._form = None
            if action := self._at_the_relay(named.get("action", "")):
                method = "POST" if named.get("method", "").lower() == "post" else "GET"
                self._form = PageForm(action, method)
                self.forms.append(self._form)
        elif tag in ("input", "button") and self._form:
            if kind != "submit":
                self._form.fields |= sends
                self._form.blanks += sends if kind == "text" and not value else ()
            elif "formaction" not in named:
                self._buttons.append(_Button(self._form, sends, value))
                self._in_button = tag == "button"

    def handle_data(self, data: str) -> None:
        self.visible += data
        if self._link and _APPROVES.search(data):
            self.approving_links.append(self._link)
        if self._in_button:
            self._buttons[-1].label += f" {data}"

    def handle_endtag(self, tag: str) -> None:
        self._link = None if tag == "a" else self._link
        self._in_button &= tag not in ("button", "form")

    def _at_the_relay(self, action: str) -> httpx.URL | None:
        """No form is sent to another host, whichever it names."""
        with suppress(httpx.InvalidURL, ValueError):
            return self.url.copy_with(raw_path=self.url.join(action).raw_path)
        return None

    def buttons_of(self, form: PageForm) -> dict[str, str]:
        """What its buttons send, but for those that deny."""
        own = (b for b in self._buttons if b.form is form and not _DENIES.search(b.label))
        return {name: value for button in own for name, value in button.sends.items()}
