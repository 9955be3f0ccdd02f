"""One host's list of sessions, kept from pages and notifications. No I/O."""

from collections import deque

from wiregate_ref.ahp.limits import Limits
from wiregate_ref.ahp.protocol import Json, json_size

_FIXED = ("resource", "provider", "createdAt")
_MAX_OVERTAKING = 1000


class Listing:
    """One pass through the pages of `listSessions`."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._cursors: list[str] = []
        self.sessions: dict[str, Json] = {}
        self.partial = False
        # Notifications that came meanwhile; they may be newer than the pages.
        self.overtaking: deque[tuple[str, Json]] = deque(maxlen=_MAX_OVERTAKING)

    def add_page(self, page: Json) -> str | None:
        """The cursor to ask with next, or None when the pass is over."""
        for summary in page["items"]:
            if isinstance(summary, dict) and isinstance(summary.get("resource"), str):
                self.sessions[summary["resource"]] = summary
            else:
                self.partial = True
        cursor = page.get("nextCursor")
        if cursor is None:
            return None
        if (
            cursor in self._cursors
            or len(self._cursors) + 1 >= self._limits.catalogue_pages
            or len(self.sessions) > self._limits.sessions
            or json_size(self.sessions) > self._limits.host_bytes
        ):
            self.partial = True
            return None
        self._cursors.append(cursor)
        return str(cursor)


class Catalogue:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._listing: Listing | None = None
        self.sessions: dict[str, Json] = {}
        self.partial = False
        self.size = 0  # No less than its bytes.

    def begin(self) -> Listing:
        self._listing = Listing(self._limits)
        return self._listing

    def finish(self, listing: Listing) -> None:
        self._listing = None
        self.sessions = dict(list(listing.sessions.items())[: self._limits.sessions])
        self.partial = listing.partial or len(listing.sessions) > len(self.sessions)
        for method, params in listing.overtaking:
            self.notice(method, params)
        self.measure()

    def measure(self) -> None:
        self.size = json_size(self.sessions)

    def notice(self, method: str, params: Json) -> None:
        if method == "root/sessionAdded":
            uri = params["summary"]["resource"]
            if uri in self.sessions or len(self.sessions) < self._limits.sessions:
                self.sessions[str(uri)] = params["summary"]
            else:
                self.partial = True
        elif method == "root/sessionRemoved":
            self.sessions.pop(params["session"], None)
        elif method == "root/sessionSummaryChanged":
            changes = {key: value for key, value in params["changes"].items() if key not in _FIXED}
            if params["session"] in self.sessions:
                self.sessions[params["session"]] |= changes
        else:
            return
        self.size += 2 * json_size(params)  # The URI is held twice.
        if self._listing:
            self._listing.overtaking.append((method, params))
