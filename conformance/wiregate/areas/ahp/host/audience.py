"""Who gets a session's actions, however they came to watch it and whatever happens meanwhile."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import count

from wiregate.areas.ahp import samples
from wiregate.areas.ahp.host import reading
from wiregate.areas.ahp.host.scene import SessionScene
from wiregate.areas.ahp.host.turns import ECHO, ORDER, REPLAY
from wiregate.live.cases import case
from wiregate.live.holds import Disturb, Event, Hold, crossed
from wiregate.live.values import NAMES
from wiregate_ref.ahp.protocol import Json

ONLY, SNAPSHOT = "ahp-host.subscribers-only", "ahp-host.snapshot"
STATE = "session-state"


class AudienceScene(SessionScene):
    """The owner follows two sessions throughout, and so knows what any `viewer` is owed."""

    async def setup(self) -> None:
        await super().setup()
        self.other = await self.create()
        await self.owner.subscribe(self.other, STATE)
        self.viewer = await self.connect()
        self.owed: list[str] = []  # The viewer's channels.
        self.since = (await self.rename())["serverSeq"]
        self.replayed: list[Json] = []
        self.rule = ECHO  # What a missing action breaks.

    def accepted(self, envelopes: list[Json], channels: list[str]) -> list[Json]:
        news = (each for each in envelopes if each["serverSeq"] > self.since and "origin" in each)
        return [e for e in news if e["channel"] in channels and "rejectionReason" not in e]

    def expect_current(self, snapshot: Json, rule: str) -> None:
        """It holds exactly the actions up to its `fromSeq`."""
        envelopes = self.owner.envelopes(snapshot["resource"])
        covered = [each for each in envelopes if each["serverSeq"] <= snapshot["fromSeq"]]
        actions = [each["action"] for each in covered if "rejectionReason" not in each]
        titles = [each["title"] for each in actions if each["type"] == "session/titleChanged"]
        if titles:
            self.equal(snapshot["state"].get("title"), titles[-1], "title in the snapshot", rule)

    async def catch_up(self, channels: list[str]) -> None:
        """A channel that is listed twice counts once, though it may get two snapshots."""
        self.owed, self.rule = channels, REPLAY
        self.viewer, result = await reading.come_back(self, self.viewer, self.since, channels)
        await self.owner.barrier()
        if result["type"] == "replay":
            self.replayed = result["actions"]
            order = [self.since, *(each["serverSeq"] for each in self.replayed)]
            self.check(order == sorted(set(order)), "the replay repeats or reorders", REPLAY)
            listed = {each["channel"] for each in self.replayed} <= set(channels)
            self.check(listed and not result["missing"], "the replay has other channels", REPLAY)
            return
        snapshots = result["snapshots"]
        given = {each["resource"] for each in snapshots}
        self.equal(sorted(given), sorted(set(channels)), "list", REPLAY)
        missed = [each["serverSeq"] for each in self.accepted(self.owner.envelopes(), channels)]
        for snapshot in snapshots:
            self.expect_current(snapshot, REPLAY)
        self.since = max(each["fromSeq"] for each in snapshots)
        self.check(self.since >= max(missed, default=0), "the snapshots are old", REPLAY)


@asynccontextmanager
async def _watching(joins: str, leaves: str, host: AudienceScene) -> AsyncIterator[None]:
    """Each letter is a session: `s` the scene's, and `o` the other."""
    uris = {"s": host.session, "o": host.other}
    await host.viewer.initialize(initialSubscriptions=[uris[letter] for letter in leaves * 2])
    for letter in joins:
        await host.viewer.subscribe(uris[letter], STATE)
    for letter in leaves:
        host.viewer.notify("unsubscribe", uris[letter])
    await host.viewer.barrier()
    host.owed = [uris[letter] for letter in uris if letter in joins and letter not in leaves]
    yield


@asynccontextmanager
async def _from_the_handshake(host: AudienceScene) -> AsyncIterator[None]:
    host.owed, host.rule = [host.session, host.other], SNAPSHOT
    result = await host.viewer.initialize(initialSubscriptions=host.owed * 2)
    host.check(result["serverSeq"] >= host.since, "serverSeq is behind the actions", SNAPSHOT)
    for snapshot in result["snapshots"]:
        host.expect_current(snapshot, SNAPSHOT)
    yield


@asynccontextmanager
async def _away(how: str, host: AudienceScene) -> AsyncIterator[None]:
    await host.viewer.initialize(initialSubscriptions=[host.session, host.other])
    old = host.viewer.socket
    if how != "lingering":
        old.wire.drop()
    if how == "twice":
        await host.catch_up([host.session, host.other])
        host.viewer.socket.close()
    yield
    await host.catch_up([host.other, host.session] * 2 if how == "twice" else [host.session])
    if how == "lingering":  # The host learns only now that the old connection is dead.
        old.wire.reset()
        await host.owner.barrier()


HOLDS: dict[str, Hold] = {
    "subscribed-twice": partial(_watching, "ss", ""),
    "left-the-other": partial(_watching, "so", "o"),
    "left": partial(_watching, "sso", "s"),
    "from-the-handshake": _from_the_handshake,
    **{f"away-{how}": partial(_away, how) for how in ("once", "twice", "lingering")},
}


async def _both_renamed(host: AudienceScene) -> None:
    """In turn, with one title, and often enough for a young counter to gain a digit."""
    sessions = [host.session, host.other] * 6
    origins = [host.owner.dispatch(uri, samples.titled("Same")) for uri in sessions]
    order = [(await host.owner.envelope(origin))["serverSeq"] for origin in origins]
    host.check(order == sorted(order), "one client's actions changed places", ORDER)


async def _odd_titles(host: AudienceScene) -> None:
    for title in (host.pick(NAMES), ""):
        await host.owner.envelope(host.owner.dispatch(host.session, samples.titled(title)))
        host.expect_current(await (await host.client()).subscribe(host.session, STATE), ECHO)


async def _second_writer(host: AudienceScene) -> None:
    """It uses the owner's numbers and claims the owner's id, and then leaves in each way."""
    writer = await host.watcher()
    claims = {"clientId": host.owner.id, "origin": {"clientId": host.owner.id, "clientSeq": 0}}
    for start, more in ((0, reading.META), (2**32, claims)):
        writer.numbers = count(start)
        origin = writer.dispatch(host.session, samples.titled(f"Writer {start}"), **more)
        echo = await writer.envelope(origin)
        host.check("rejectionReason" not in echo, "a second client's action was rejected", ECHO)
    writer.notify("unsubscribe", host.session)
    await writer.subscribe(host.other, STATE)
    writer.socket.wire.reset()


async def _invalid_action(host: AudienceScene) -> None:
    """Only a host sends it. Whether this one rejects it is another rule's affair."""
    host.owner.dispatch(host.session, {"type": "session/ready"})
    await host.rename()


EVENTS: dict[str, Event] = {
    "both-renamed": _both_renamed,
    "odd-titles": _odd_titles,
    "second-writer": _second_writer,
    "invalid-action": _invalid_action,
}


async def _viewer_has_its_due(host: AudienceScene) -> None:
    last = [await host.rename(uri) for uri in (host.other, host.session)]
    for echo in (echo for echo in last if echo["channel"] in host.owed):
        await host.until(partial(host.viewer.find, echo["origin"]), "an action", rule=host.rule)
    await host.viewer.barrier()
    got = [*host.replayed, *host.viewer.envelopes()]
    unowed = [uri for uri in (host.session, host.other) if uri not in host.owed]
    host.check(not host.accepted(got, unowed), "an action reached one who is not subscribed", ONLY)
    owed = host.accepted(host.owner.envelopes(), host.owed)
    host.equal(host.accepted(got, host.owed), owed, "actions for a subscriber", host.rule)
    snapshot = await host.viewer.subscribe(host.other, STATE)
    host.check(snapshot["fromSeq"] >= last[1]["serverSeq"], "fromSeq is not current", SNAPSHOT)
    host.expect_current(snapshot, ORDER)


@crossed(ECHO, ORDER, ONLY, REPLAY, SNAPSHOT, holds=HOLDS, events=EVENTS, examples=3)
async def audience(host: AudienceScene, disturb: Disturb) -> None:
    """A client gets each accepted action of its channels once, in order, and no other."""
    await disturb()
    await _viewer_has_its_due(host)


@case(REPLAY)
async def long_absence(host: AudienceScene) -> None:
    """After more actions than a host may keep, it gives them all or snapshots, and goes on.

    The search for the oldest action that it still replays ends on both sides of that edge.
    """
    async with _away("once", host):
        await host.rename()
        for _ in range(11):
            sent = [host.owner.dispatch(host.other, samples.titled("Busy")) for _ in range(100)]
            await host.owner.request("ping")
            await host.owner.envelope(sent[-1])
    await _viewer_has_its_due(host)
    order = [each["serverSeq"] for each in host.owner.envelopes(host.other)]
    low, high = 0, len(order) - 1
    while low < high:
        middle = (low + high) // 2
        host.viewer.socket.close()
        host.viewer, result = await reading.come_back(
            host, host.viewer, order[middle], [host.other]
        )
        if result["type"] == "replay":
            replayed = {each["serverSeq"] for each in result["actions"]}
            lacking = len(set(order[middle + 1 :]) - replayed)
            host.check(not lacking, f"a replay of {len(replayed)} actions lacks {lacking}")
        low, high = (low, middle) if result["type"] == "replay" else (middle + 1, high)


@case(ORDER, SNAPSHOT)
async def subscribing_amid_actions(host: AudienceScene) -> None:
    """A snapshot that is taken between actions, and the actions after it, leave none out."""
    await host.viewer.initialize()
    for number in range(12):
        host.owner.dispatch(host.session, samples.titled(f"wiregate {number}"))
        if number == 3:
            request = host.viewer.rpc.request("subscribe", {"channel": host.session})
            host.viewer.socket.send(request)
        if number % 4 == 3:
            await host.owner.request("ping")
    snapshot = (await host.viewer.rpc.response(request))["result"]["snapshot"]
    host.owed, host.since, host.rule = [host.session], snapshot["fromSeq"], ORDER
    await _viewer_has_its_due(host)
    host.expect_current(snapshot, ORDER)
