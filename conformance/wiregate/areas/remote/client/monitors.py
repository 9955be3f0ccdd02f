"""What holds in every case, and takes the adapter's ops and events to judge."""

import json
from dataclasses import dataclass

from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.monitors import Monitor, require
from wiregate.live.trace import Entry
from wiregate_ref.retry import MAX_SENDS, Binding, classify_reply, is_eligible

STALE, NO_RECONNECT = "remote-startup.stale-is-silent", "remote-watchdog.no-reconnect"
CONNECTS = ("connect", "apply", "reconnect")
IN_TRANSIT_MS = 900  # A handshake may be read after the reply that gave it up.


@dataclass
class _Call:
    asked: JsonObject
    eligible: bool
    earlier_upgrades: int
    sends: int = 0
    last_send: Entry | None = None
    answer: JsonObject | None = None  # To the last send.


class Resends(Monitor):
    """A call is sent again only as the retry rules allow, and ends with its own last answer."""

    def __init__(self, binding: Binding, tokens: list[str]) -> None:
        self._binding, self._tokens = binding, tokens
        self._calls: dict[str, _Call] = {}
        self._waiting: dict[tuple[Entry | None, str], _Call] = {}
        self._upgrades: list[Entry | None] = []
        self._methods = {"initialize", "account/read"}  # Those that it has cause to send.

    def see(self, entry: Entry) -> None:
        if entry.kind == "op" and entry.name == "request":
            eligible = is_eligible(entry.data["method"], entry.data.get("params"), self._binding)
            self._calls[entry.data["call"]] = _Call(entry.data, eligible, len(self._upgrades))
            self._methods.add(entry.data["method"])
        elif entry.kind == "op" and entry.name == "attach":
            self._methods |= {"thread/start", "turn/start"}
        elif entry.kind == "response" and entry.status == 101:
            self._upgrades.append(entry.on)
        elif entry.kind == "reply" and entry.name == "request" and entry.on and entry.data:
            self._returned(self._calls[entry.on.data["call"]], entry.data)
        elif entry.kind == "message" and (message := entry.members):
            key, params = (entry.on, json.dumps(message.get("id"))), message.get("params")
            method = str(message.get("method", ""))
            if entry.by_subject and method and ("id" in message or method in ("shutdown", "exit")):
                unasked = f"it sent {method}, which nobody asked for"
                require(method in self._methods, unasked, "remote-startup.server-left-alone")
            if entry.by_subject and isinstance(params, dict):
                if call := self._calls.get(str(params.get("cursor"))):
                    self._waiting[key] = call
                    self._sent(call, entry, message)
            elif not entry.by_subject and "method" not in message and key in self._waiting:
                self._waiting.pop(key).answer = message

    def _sent(self, call: _Call, entry: Entry, message: JsonObject) -> None:
        before, answer, method = call.last_send, call.answer, call.asked["method"]
        call.last_send, call.answer, call.sends = entry, None, call.sends + 1
        if before is None:
            kept = entry.on in self._upgrades[call.earlier_upgrades :]
            fault = f"{method} was kept for a connection that did not exist yet"
            return require(not kept, fault, "remote-retry.same-generation")
        kind = classify_reply(answer) if answer else "no reply"
        if before.on is not entry.on:
            fault, rule = "on another connection", "same-generation"
        elif not call.eligible:
            fault, rule = "though it is not eligible", "once"
        elif kind != "overloaded":
            fault = f"after an outcome that is no overload ({kind})"
            rule = "malformed" if kind == "malformed" else "only-overload"
        elif call.sends > MAX_SENDS:
            fault, rule = f"after {MAX_SENDS} sends", "four-sends"
        elif any(message.get(name) != before.json.get(name) for name in ("method", "params")):
            fault, rule = "with another method or other params", "overload"
        else:
            return None
        violation = Violation(f"{method} was sent again {fault}", f"remote-retry.{rule}")
        violation.evidence.append(before)
        raise violation

    def _returned(self, call: _Call, outcome: JsonObject) -> None:
        answer, error = call.answer, outcome.get("error")
        if call.sends and answer is None and error is None:
            message = f"{call.asked['method']} got a result, though its send had no reply"
            raise Violation(message, "remote-retry.matched-by-id")
        if not (answer and error) or classify_reply(answer) not in ("error", "overloaded"):
            return
        if any(token in str(answer) for token in self._tokens):
            return  # It may mask an echo.
        for member in ("code", "message", "data"):  # A typed client takes no data for null.
            if error.get(member) != answer["error"].get(member):
                stated = member != "data" or call.sends == MAX_SENDS
                raise Violation(
                    f"the caller got an error with another {member} than the server's last",
                    "remote-retry.last-error" if stated else "remote-retry.error-data",
                    expected=json.dumps(answer["error"]),
                    actual=json.dumps(error),
                )


class Handshakes(Monitor):
    """Each was asked for, by an op that has had no other socket and is not long over."""

    def __init__(self) -> None:
        self._unused = self._running = self._last_ended_ms = 0

    def see(self, entry: Entry) -> None:
        asked = True
        if entry.kind == "op" and entry.name in CONNECTS:
            self._unused, self._running = self._unused + 1, self._running + 1
        elif entry.kind == "reply" and entry.name in CONNECTS:
            self._running, self._last_ended_ms = self._running - 1, entry.at_ms
        elif entry.kind == "request" and entry.header("upgrade"):
            asked = bool(self._running) or entry.at_ms < self._last_ended_ms + IN_TRANSIT_MS
        elif entry.kind == "response" and entry.status == 101:
            asked, self._unused = self._unused > 0, max(0, self._unused - 1)
        require(asked, "it opened a connection that nobody asked for", NO_RECONNECT)


class Statuses(Monitor):
    """What one client publishes never goes back: to an older generation, or to one that is over."""

    def __init__(self) -> None:
        self._last: JsonObject = {}
        self._was_ready: int | None = None  # The last generation that was.
        self._running = 0
        self._disconnect: Entry | None = None  # If no other op that publishes has run beside it.
        self._left = False

    def see(self, entry: Entry) -> None:
        if "client" not in (entry.sender, entry.receiver):
            return
        if entry.kind == "op" and entry.name == "open":
            self._last, self._was_ready, self._running, self._left = {}, None, 0, False
        elif entry.name in (*CONNECTS, "local", "restart"):
            self._running += 1 if entry.kind == "op" else -1
            self._disconnect, self._left = None, False
        elif entry.kind == "op" and entry.name == "disconnect":
            self._disconnect = None if self._running else entry
        elif entry.kind == "reply" and entry.name == "disconnect":
            self._left = entry.on is self._disconnect
        elif entry.kind == "event" and entry.name == "status":
            self._published(entry.data)

    def _published(self, status: JsonObject) -> None:
        last, self._last = self._last or status, status
        now, state = status["generation"], status["state"]
        older = f"generation {now} published after generation {last['generation']}"
        require(now >= last["generation"], older, STALE)
        left = self._left and last["state"] == "disconnected"
        require(not left or state == "disconnected", f"it became {state} after a disconnect", STALE)
        if state == "ready":
            revived = now == self._was_ready and last["state"] != "ready"
            self._was_ready = now
            require(not revived, f"generation {now} became ready twice", STALE)
        foreign = status.get("kind") == "remote" and status.get("pid") is not None
        require(not foreign, "the status gives a pid for a remote server", "remote-profiles.status")
