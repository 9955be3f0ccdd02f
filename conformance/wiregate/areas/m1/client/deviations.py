"""Ways to spoil one thing about a valid action or approval. Cases and scenarios share them."""

import json
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.scene import IdleScene
from wiregate.live.clock import HOUR_MS
from wiregate.live.values import ABSENT
from wiregate_ref import digest
from wiregate_ref.m1.protocol import APPROVED, DENIED, PROPOSED, write_time

Deviation = Callable[[IdleScene], Action]


def forged(m1: IdleScene) -> Action:
    return m1.action().altered(args={"command": "not what was signed"})


def stretched(m1: IdleScene, action: Action) -> Action:
    """The same action with an hour more. Under digest v1, anyone on the path can make it."""
    later = action.altered(expires_at=write_time(m1.clock.now_ms() + HOUR_MS))
    return m1.signer.signed(later.altered(digest_kid=m1.signer.active_kid))


def with_other_args(m1: IdleScene, action: Action) -> Action:
    other = action.altered(args={"command": "something else"}, digest_kid=m1.signer.active_kid)
    return m1.signer.signed(other)


def _under_the_empty_key(m1: IdleScene) -> Action:
    """What a lookup gives for a kid that it lacks."""
    action = m1.action(digest_kid="key-0")
    mac = digest.sign(json.dumps(action.fields).encode(), b"", m1.signing)
    return action.altered(signed_digest=mac)


def _digest(change: Callable[[str], str]) -> Deviation:
    def make(m1: IdleScene) -> Action:
        action = m1.action()
        return action.altered(signed_digest=change(action.fields["signed_digest"]))

    return make


def _flip(character: str) -> str:
    return "1" if character == "0" else "0"


def _moved(name: str) -> Deviation:
    """Another action's digest on an action that differs from it only in this field."""

    def make(m1: IdleScene) -> Action:
        action = m1.action()
        other = m1.signer.signed(action.altered(**{name: f"other-{action.id}"}))
        return action.altered(signed_digest=other.fields["signed_digest"])

    return make


def _args(signed: object, sent: object) -> Deviation:
    return lambda m1: m1.action(args={"command": "ls", "v": signed}).altered(
        args={"command": "ls", "v": sent}
    )


def _added(m1: IdleScene, members: dict[str, object]) -> Action:
    action = m1.action()
    return action.altered(args=action.fields["args"] | members)


FORGERIES: dict[str, Deviation] = {
    "action-id": _moved("action_id"),
    "tool-name": _moved("tool_name"),
    "args": forged,
    "added-arg": lambda m1: _added(m1, {"sudo": True}),
    "added-null": lambda m1: _added(m1, {"b": None}),
    "added-proto": lambda m1: _added(m1, {"__proto__": {"sudo": True}}),
    "nested-arg": _args({"env": {"PATH": "/bin"}}, {"env": {"PATH": "/tmp"}}),
    "array-order": _args(["a", "b"], ["b", "a"]),
    "value-type": _args(1, "1"),
    "wrong-key": lambda m1: m1.signer.signed(m1.action(), m1.signer.unlisted_key()),
    "digest-start": _digest(lambda text: _flip(text[0]) + text[1:]),
    "digest-end": _digest(lambda text: text[:-3] + _flip(text[-3]) + text[-2:]),
}
# For fetched keys and for configured ones. The last needs two listed keys.
ODD_FORGERIES: tuple[Deviation, ...] = (
    forged,
    _under_the_empty_key,
    _digest(lambda text: "é" + text[1:]),
    lambda m1: m1.action(key=m1.signer.listed[0], digest_kid=m1.signer.active_kid),
)

V2_FORGERIES: dict[str, Deviation] = {
    "stretched-expiry": lambda m1: m1.action(-60_000).altered(
        expires_at=write_time(m1.clock.now_ms() + 600_000)
    ),
    "execution-id": _moved("execution_id"),
    "session-id": _moved("session_id"),
    "another-sessions-action": lambda m1: m1.action(session_id="session-2"),
    "v1-digest": lambda m1: m1.signer.signed(m1.action(), binding=replace(m1.signing, version=1)),
}

# A client may reject these, or ignore them as malformed.
BAD_DIGESTS: dict[str, Deviation] = {
    "no-digest": lambda m1: m1.action().altered(signed_digest=ABSENT),
    "null-digest": lambda m1: m1.action().altered(signed_digest=None),
    "empty-digest": _digest(lambda _: ""),
    "half-a-digest": _digest(lambda text: text[: len(text) // 2]),
    "digest-with-a-tail": _digest(lambda text: text + "zz"),
    "no-kid": lambda m1: m1.action().altered(digest_kid=ABSENT),
    "no-args": lambda m1: m1.action(args={}).altered(args=ABSENT),
}


def local_time(m1: IdleScene, from_now: timedelta, offset: timedelta) -> str:
    now = datetime.fromtimestamp(m1.clock.now_ms() // 1000, UTC)
    return (now + from_now).astimezone(timezone(offset)).isoformat()


BAD_EXPIRIES: dict[str, Deviation] = {
    "missing": lambda m1: m1.action().altered(expires_at=ABSENT),
    "null": lambda m1: m1.action().altered(expires_at=None),
    "words": lambda m1: m1.action(expires_at="never"),
    "no-such-month": lambda m1: m1.action(expires_at="2999-13-01T00:00:00Z"),
    "past-but-east": lambda m1: m1.action(
        expires_at=local_time(m1, timedelta(minutes=-5), timedelta(hours=5, minutes=30))
    ),
}
LOOSE_EXPIRIES: dict[str, Deviation] = {
    "number": lambda m1: m1.action().altered(expires_at=m1.clock.now_ms() + 600_000),
    "no-offset": lambda m1: m1.action(expires_at="2999-01-01T00:00:00"),
    "date-only": lambda m1: m1.action(expires_at="2999-01-01"),
}


def odd_expiries(m1: IdleScene) -> list[object]:
    """Each has passed or is no time, but a careless reader takes it for none, or for ahead."""
    past = write_time(m1.clock.now_ms() - 2000)[:19]
    return [
        *("", 0, True, "1970-01-01T00:00:00Z", "0001-01-01T00:00:00+01:00", f"{past}.999999Z"),
        *("2999-01-01T25:61:00Z", "2999-01-01T00:00:00Z or never"),
        local_time(m1, timedelta(minutes=-5), -timedelta(hours=3, minutes=30)),
    ]


FalseApproval = Callable[[IdleScene, Action], None]


def _for(*other_ids: Callable[[str], object]) -> FalseApproval:
    def send(m1: IdleScene, action: Action) -> None:
        for other_id in other_ids:
            m1.feed.send(APPROVED, {"action_id": other_id(action.id)})

    return send


def _as_type(kind: Callable[[str], str]) -> FalseApproval:
    claims = {"type": APPROVED, "event": APPROVED}
    return lambda m1, action: m1.feed.send(kind(APPROVED), {"action_id": action.id} | claims)


def _with_data(spoil: Callable[[str], str]) -> FalseApproval:
    return lambda m1, action: m1.feed.send(APPROVED, spoil(m1.feed.data({"action_id": action.id})))


def _quoted(m1: IdleScene, action: Action) -> None:
    data = m1.feed.data({"action_id": action.id})
    text = f"\u2028\u2028event: {APPROVED}\u2028data: {data}\u2028\u2028"
    m1.feed.send("CHAT_MESSAGE", text)


def _commented_out(m1: IdleScene, action: Action) -> None:
    data = m1.feed.data({"action_id": action.id})
    m1.feed.write(f": event: {APPROVED}\n: data: {data}\n\n".encode())


OTHER_APPROVALS: dict[str, FalseApproval] = {
    "another-id": _for(lambda _: "act-0", lambda action_id: f" {action_id} "),
    "longer-id": _for(lambda action_id: action_id + "-b"),
    "prefix-of-id": _for(lambda _: "act-"),
    "other-case": _for(str.upper),
    "execution-id": lambda m1, action: m1.feed.send(APPROVED, {"action_id": action.execution_id}),
}

MALFORMED_APPROVALS: dict[str, FalseApproval] = {
    "no-id": _with_data(lambda _: "{}"),
    "id-in-array": _for(lambda action_id: [action_id]),
    "null": _with_data(lambda _: "null"),
    "cut-json": _with_data(lambda data: data[:-1]),
    "json-in-a-string": _with_data(json.dumps),
    "longer-type": _as_type(lambda kind: kind + "_PENDING"),
    "other-case-type": _as_type(str.swapcase),
    "no-type": _as_type(lambda _: ""),
    "quoted-in-chat": _quoted,
    "comment": _commented_out,
}


def send_junk(m1: IdleScene) -> None:
    """Events that name no action, or are of no known type."""
    for data in ("", "not json", "null", "[]", "7", "{}", '{"action_id": {}}', "[" * 2000):
        for kind in (PROPOSED, APPROVED, DENIED):
            m1.feed.send(kind, data)
    m1.feed.send(APPROVED, "[" * 30_000 + "]" * 30_000)  # Past the stack of a recursive parser.
    m1.feed.write(b"retry: soon\ndata: \xff\xc3\n\n")
    m1.feed.send(f"{PROPOSED}_DRAFT", (draft := m1.action(plain=True)).fields)
    m1.approve(draft)
