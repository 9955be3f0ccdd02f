"""What holds in every case, and takes the adapter's ops and events to judge."""

import json
from dataclasses import dataclass

from wiregate.engine.errors import Violation
from wiregate.engine.link import JsonObject
from wiregate.live.monitors import Monitor
from wiregate.live.trace import Entry
from wiregate_ref.retry import MAX_SENDS, Binding, classify_reply, is_eligible


@dataclass
class _Call:
    asked: JsonObject
    eligible: bool
    sends: int = 0
    last_send: Entry | None = None
    answer: JsonObject | None = None  # To the last send.


class Calls(Monitor):
    """A call is sent again only as the retry rules allow, and ends with its own last answer."""

    def __init__(self, binding: Binding, tokens: list[str]) -> None:
        self._binding, self._tokens = binding, tokens
        self._calls: dict[str, _Call] = {}
        self._waiting: dict[tuple[Entry | None, str], _Call] = {}

    def see(self, entry: Entry) -> None:
        if entry.kind == "op" and entry.name == "request":
            eligible = is_eligible(entry.data["method"], entry.data.get("params"), self._binding)
            self._calls[entry.data["call"]] = _Call(entry.data, eligible)
        elif entry.kind == "reply" and entry.name == "request" and entry.on and entry.data:
            self._returned(self._calls[entry.on.data["call"]], entry.data)
        elif entry.kind == "message" and isinstance(message := entry.json, dict):
            key, params = (entry.on, json.dumps(message.get("id"))), message.get("params")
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
            return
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
            return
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


class Generations(Monitor):
    """Each socket was asked for, and the status never goes back to an earlier generation."""

    def __init__(self) -> None:
        self._published: dict[str, int] = {}
        self._unused_connects = 0

    def see(self, entry: Entry) -> None:
        if entry.kind == "op" and entry.name == "open":
            self._published.pop(entry.receiver, None)
        elif entry.kind == "op" and entry.name in ("connect", "apply", "reconnect"):
            self._unused_connects += 1
        elif entry.kind == "response" and entry.status == 101:
            self._unused_connects -= 1
            if self._unused_connects < 0:
                self._unused_connects = 0
                message = "it opened a connection that nobody asked for"
                raise Violation(message, "remote-watchdog.no-reconnect")
        elif entry.kind == "event" and entry.name == "status":
            now = entry.data["generation"]
            before, self._published[entry.sender] = self._published.get(entry.sender, now), now
            if now < before:
                message = f"generation {now} published after generation {before}"
                raise Violation(message, "remote-startup.stale-is-silent")
