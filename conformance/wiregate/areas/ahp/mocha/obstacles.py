"""Each single thing that stands between a request and a lease, with the errors that fit it."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from wiregate.areas.ahp.client_scene import Chat
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate_ref.ahp.protocol import Json


@dataclass(frozen=True)
class Obstacle:
    reasons: tuple[str, ...]
    place: Callable[[LeaseScene, Chat, str], object]  # Edits the policy, for one URI of the chat.


def _selection(reasons: tuple[str, ...], change: Callable[[LeaseScene, Json], Json]) -> Obstacle:
    def place(ahp: LeaseScene, _chat: Chat, uri: str) -> None:
        ahp.policy["selections"][uri] |= change(ahp, ahp.policy["selections"][uri]["scope"])

    return Obstacle(reasons, place)


def _scope(**changes: str) -> Obstacle:
    return _selection(("subscription-scope-mismatch",), lambda _, scope: {"scope": scope | changes})


def migration(chat: Chat, **changes: Any) -> Json:
    """Evidence that allows a migration. A change to None leaves that point unverified."""
    evidence = {"state": "migration", "config_host": chat.host.id, "eligible": True}
    evidence |= {"enabled_at_startup": True, "enabled_now": True} | changes
    return {name: value for name, value in evidence.items() if value is not None}


def _evidence(reason: str, **changes: Any) -> Obstacle:
    def place(ahp: LeaseScene, chat: Chat, uri: str) -> None:
        ahp.policy["inspector"][uri] = changes if "state" in changes else migration(chat, **changes)

    return Obstacle((reason,), place)


def _overruled(ahp: LeaseScene, _chat: Chat, uri: str) -> None:
    ahp.policy["host_restores"] = True
    ahp.policy["inspector"][uri] = {"state": "legacy"}


SELECTION = {
    "unselected": Obstacle(
        ("session-not-selected",), lambda ahp, _chat, uri: ahp.policy["selections"].pop(uri)
    ),
    "denied": _selection(("subscription-denied",), lambda _ahp, _scope: {"denied": True}),
    "policy-throws": _selection((), lambda ahp, _scope: {"throws": ahp.private}),
    "other-host": _scope(host="another-host"),
    "other-session": _scope(session="ahp-session:/another"),
    "other-chat": _scope(chat="ahp-chat:/another"),
}
READINESS = {
    "no-inspector": Obstacle(
        ("native-state-unverified",), lambda ahp, _chat, _uri: ahp.policy.pop("inspector")
    ),
    "unknown": _evidence("native-state-unverified", state="unknown"),
    "legacy": _evidence("legacy-session-unsupported", state="legacy"),
    "inspector-throws": Obstacle(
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
OVERRULED = {"overruled": Obstacle(("legacy-session-unsupported",), _overruled)}


def claims(chat: Chat) -> Json:
    """A request that says it is authorized, in every way that we could think of."""
    selection = {"scope": chat.target, "revision": 1, "selected": True, "authority": "owner"}
    return chat.target | {
        **dict.fromkeys(("ownerAuthorized", "authorized", "selected", "trusted"), True),
        **dict.fromkeys(("ownerId", "deviceId", "selectionId", "authority"), "owner"),
        "selection": selection,
        "readiness": {"state": "native"},
        "policy": {"selections": {chat.session: selection, chat.uri: selection}},
        "host_restores": True,
    }


Placed = tuple[Obstacle, bool]  # And whether on the chat or on its session.


async def blocks(ahp: LeaseScene, chat: Chat, placed: Placed) -> None:
    """With the obstacle nothing is subscribed. Afterwards the policy is as it was before."""
    await ahp.activate()
    ahp.select(chat)
    kept = deepcopy(ahp.policy)
    obstacle, on_chat = placed
    obstacle.place(ahp, chat, chat.uri if on_chat else chat.session)
    await ahp.install_policy()
    await ahp.expect_refused(chat.target, *obstacle.reasons)
    ahp.policy = kept
    await ahp.install_policy()


def on_both(obstacles: dict[str, Obstacle]) -> dict[str, Placed]:
    """Each obstacle on the session, and on the chat."""
    return {
        f"{name}-{'chat' if on_chat else 'session'}": (obstacle, on_chat)
        for name, obstacle in obstacles.items()
        for on_chat in (False, True)
    }


Revocation = tuple[str, bool]  # How, and whether of the chat or of its session.


async def revoke(ahp: LeaseScene, revocation: Revocation) -> None:
    how, on_chat = revocation
    uri, selections = ahp.chat.uri if on_chat else ahp.chat.session, ahp.policy["selections"]
    if how == "unselected":
        del selections[uri]
    elif how == "denied":
        selections[uri]["denied"] = True
    else:
        selections[uri]["revision"] += 1_000_000
    await ahp.install_policy()


REVOCATIONS = {
    f"{how}-{'chat' if on_chat else 'session'}": (how, on_chat)
    for how in ("unselected", "denied", "revised")
    for on_chat in (False, True)
}
