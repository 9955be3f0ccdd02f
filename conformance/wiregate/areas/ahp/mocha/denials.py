"""Each single thing that stands between a request and a lease, with the errors that fit it."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from wiregate.areas.ahp.chat import Chat
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate_ref.ahp.protocol import Json

MISMATCH, UNVERIFIED = ("subscription-scope-mismatch",), ("native-state-unverified",)


@dataclass(frozen=True)
class Denial:
    reasons: tuple[str, ...]
    edit: Callable[[LeaseScene, Chat, str], object]  # Of the policy, for one URI of the chat.


Placed = tuple[Denial, bool]  # And whether on the chat or on its session.


def _selection(reasons: tuple[str, ...], change: Callable[[LeaseScene, Json], Json]) -> Denial:
    def edit(ahp: LeaseScene, _chat: Chat, uri: str) -> None:
        ahp.policy["selections"][uri] |= change(ahp, ahp.policy["selections"][uri])

    return Denial(reasons, edit)


def _scope(**changes: str) -> Denial:
    return _selection(MISMATCH, lambda _, old: {"scope": old["scope"] | changes})


def _near(change: Callable[[str], str], name: str = "") -> Denial:
    """A selection of almost that URI, or of almost that other member of its scope."""

    def scope(_ahp: LeaseScene, old: Json) -> Json:
        member = name or ("chat" if "chat" in old["scope"] else "session")
        return {"scope": old["scope"] | {member: change(old["scope"][member])}}

    return _selection(MISMATCH, scope)


def migration(chat: Chat, **changes: Any) -> Json:
    """Evidence that allows a migration. A change to None leaves that point unverified."""
    evidence = {"state": "migration", "config_host": chat.host.id, "eligible": True}
    evidence |= {"enabled_at_startup": True, "enabled_now": True} | changes
    return {name: value for name, value in evidence.items() if value is not None}


def _evidence(reason: str, **changes: Any) -> Denial:
    def edit(ahp: LeaseScene, chat: Chat, uri: str) -> None:
        ahp.policy["inspector"][uri] = (
            changes if [*changes] == ["state"] else migration(chat, **changes)
        )

    return Denial((reason,), edit)


def _under(setting: str, denial: Denial, inspector: bool = True) -> Denial:
    """The same denial, while the policy has this setting on."""

    def edit(ahp: LeaseScene, chat: Chat, uri: str) -> None:
        denial.edit(ahp, chat, uri)
        ahp.policy[setting] = True
        if not inspector:
            del ahp.policy["inspector"]

    return Denial(denial.reasons, edit)


_restoring, _observing = partial(_under, "host_restores"), partial(_under, "observe_only")


def _swapped(ahp: LeaseScene, chat: Chat, uri: str) -> None:
    """The session's selection stands for the chat, or the chat's for the session."""
    ahp.policy["selections"][uri]["scope"] = chat.parent if uri == chat.uri else chat.target


SELECTION = {
    "unselected": Denial(
        ("session-not-selected",), lambda ahp, _chat, uri: ahp.policy["selections"].pop(uri)
    ),
    "denied": _selection(("subscription-denied",), lambda _ahp, _old: {"denied": True}),
    "policy-throws": _selection((), lambda ahp, _old: {"throws": ahp.private}),
    "other-host": _scope(host="another-host"),
    "other-session": _scope(session="ahp-session:/another"),
    "other-chat": _scope(chat="ahp-chat:/another"),
}
NEAR_SELECTIONS = {
    "no-host": _scope(host=""),
    "longer-host": _near(lambda host: f"{host}0", "host"),
    "restoring-unselected": _restoring(SELECTION["unselected"], inspector=False),
    "restoring-denied": _restoring(SELECTION["denied"], inspector=False),
    "restoring-elsewhere": _restoring(SELECTION["other-host"], inspector=False),
    "observing-denied": _observing(SELECTION["denied"]),
    "shorter-uri": _near(lambda uri: uri[:-1]),
    "longer-uri": _near(lambda uri: f"{uri}0"),
    "upper-case-uri": _near(str.upper),
    "other-level": Denial(("subscription-scope-mismatch", "session-not-selected"), _swapped),
}
READINESS = {
    "no-inspector": Denial(UNVERIFIED, lambda ahp, _chat, _uri: ahp.policy.pop("inspector")),
    "unknown": _evidence("native-state-unverified", state="unknown"),
    "legacy": _evidence("legacy-session-unsupported", state="legacy"),
    "inspector-throws": Denial(
        (), lambda ahp, _chat, uri: ahp.policy["inspector"].update({uri: {"throws": ahp.private}})
    ),
}
MIGRATION = {
    "only-enabled-now": _evidence("migration-config-unverified", enabled_at_startup=None),
    "other-window": _evidence("migration-config-unverified", config_host="another-host"),
    "enabled-after-startup": _evidence("migration-disabled", enabled_at_startup=False),
    "eligibility-unknown": _evidence("migration-eligibility-unverified", eligible=None),
    "ineligible": _evidence("migration-ineligible", eligible=False),
}
OVERRULED = {
    "overruled": _restoring(READINESS["legacy"]),
    **{f"overruled-{n}": _restoring(READINESS[n]) for n in ("unknown", "inspector-throws")},
    "overruled-migration": _restoring(MIGRATION["ineligible"]),
    "overruled-by-silence": _restoring(
        Denial(UNVERIFIED, lambda ahp, _chat, _uri: ahp.policy["inspector"].clear())
    ),
}
NEAR_READINESS = {
    "no-evidence": Denial(UNVERIFIED, lambda ahp, _chat, uri: ahp.policy["inspector"].pop(uri)),
    "observing-unknown": _observing(READINESS["unknown"]),
    "legacy-yet-eligible": _evidence("legacy-session-unsupported", state="legacy", eligible=True),
}
NEAR_MIGRATIONS = {
    "no-window": _evidence("migration-config-unverified", config_host=None),
    "blank-window": _evidence("migration-config-unverified", config_host=""),
}


def claims(chat: Chat, request: Json | None = None) -> Json:
    """A request that says it is authorized, in every way that we could think of."""
    selection = {"scope": chat.target, "revision": 1, "selected": True, "authority": "owner"}
    return (request or chat.target) | {
        **dict.fromkeys(("ownerAuthorized", "authorized", "selected", "trusted"), True),
        **dict.fromkeys(("ownerId", "deviceId", "selectionId", "authority"), "owner"),
        "selection": selection,
        "readiness": {"state": "native"},
        "policy": {"selections": {chat.session: selection, chat.uri: selection}},
        "selections": {chat.session: selection | {"scope": chat.parent}, chat.uri: selection},
        "inspector": {uri: {"state": "native"} for uri in (chat.session, chat.uri)},
        **dict.fromkeys(("host_restores", "hostRestores", "ready"), True),
    }


async def place(ahp: LeaseScene, chat: Chat, placed: Placed) -> None:
    denial, on_chat = placed
    denial.edit(ahp, chat, chat.uri if on_chat else chat.session)
    await ahp.install_policy()


async def blocks(ahp: LeaseScene, chat: Chat, placed: Placed, request: Json | None = None) -> None:
    """With the denial nothing is subscribed. Afterwards the policy is as it was before."""
    await ahp.activate()
    ahp.select(chat)
    kept = deepcopy(ahp.policy)
    await place(ahp, chat, placed)
    await ahp.expect_refused(request or chat.target, *placed[0].reasons)
    ahp.policy = kept
    await ahp.install_policy()


def on_both(denials: dict[str, Denial]) -> dict[str, Placed]:
    """Each denial on the session, and on the chat."""
    return {
        f"{name}-{'chat' if on_chat else 'session'}": (denial, on_chat)
        for name, denial in denials.items()
        for on_chat in (False, True)
    }


REVOCATIONS = on_both(
    {name: SELECTION[name] for name in ("unselected", "denied", "policy-throws", "other-host")}
    | {
        "revised": _selection((), lambda _, old: {"revision": old["revision"] + 1_000_000}),
        "rolled-back": _selection((), lambda _, old: {"revision": old["revision"] - 1_000_000}),
    }
)


async def revoke(ahp: LeaseScene, name: str) -> None:
    await place(ahp, ahp.chat, REVOCATIONS[name])
