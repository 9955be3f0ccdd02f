"""What a host owes a client that only reads. Nothing here changes a host."""

import re
from collections.abc import AsyncIterator, Sequence
from uuid import uuid4

from hypothesis import strategies as st

from wiregate.areas.ahp.host.caller import Caller, expect_error
from wiregate.areas.ahp.host.rules import HANDSHAKE, SHAPE
from wiregate.areas.ahp.host.scene import HostScene
from wiregate.areas.ahp.monitors import member
from wiregate.live.cases import case
from wiregate.live.sampled import sampled
from wiregate_ref.ahp.protocol import ROOT, Code, Json

PICKS, REFUSES = "ahp-host.picks-offered", "ahp-host.refuses-unsupported"
CLOSES, RESUMES = "ahp-host.closes-after-refusal", "ahp-host.malformed-reconnect"
# Hosts newer than 0.9.0 take 0.9.1, 0.10.0 or 1.x, so none of those serves as unsupported.
UNSUPPORTED = "99.0.0"
FAR_OFF = [f"99.{minor}.0" for minor in range(20)]
OFFERS = {
    "alone": ["{}"],
    "first": ["{}", "0.8.0"],
    "last": [UNSUPPORTED, "{}"],
    "twice-amid-many": ["0.0.9", *FAR_OFF, "{}", "{}", UNSUPPORTED],
}
# Beside odd values, it has keys that would mean something if they were params.
META: Json = {
    "_meta": {"x-wiregate": {"a": [None]}, "x-none": None, "x-number": 1.5}
    | dict.fromkeys(("channel", "cursor", "clientId", "provider"), "elsewhere")
}


async def around_its_version(host: HostScene, versions: list[str]) -> list[str]:
    version = await host.version()
    return [each.format(version) for each in versions]


@case(PICKS, SHAPE, each=OFFERS)
async def offer(host: HostScene, versions: list[str]) -> None:
    """The answer is one of the offered strings, wherever its version stands among them."""
    versions = await around_its_version(host, versions)
    response = await host.offer(protocolVersions=versions)
    host.check("result" in response, f"the offer {versions} was refused")
    chosen = response["result"]["protocolVersion"]
    host.check(chosen in versions and chosen not in FAR_OFF, f"it chose {chosen}")


@case("ahp-host.highest-offer", PICKS)
async def offer_of_both_baselines(host: HostScene) -> None:
    """A host that speaks 1.0.0 takes any 1.x, and the highest, in whichever order they come."""
    speaks = "result" in await host.offer(protocolVersions=["1.0.0"])
    for versions in (["1.0.0", UNSUPPORTED], ["0.0.9", UNSUPPORTED, "1.0.0"]) if speaks else ():
        served = "result" in await host.offer(protocolVersions=versions)
        host.check(served, f"1.0.0 is accepted alone, but not in {versions}", PICKS)
    await host.offer(protocolVersions=["0.9.7", "1.2.3"])
    for versions, highest in ((["0.9.0", "1.0.0"], "1.0.0"), (["1.9.0", "1.10.0"], "1.10.0")):
        response = await host.offer(protocolVersions=versions)
        if speaks:
            host.equal(response.get("result", {}).get("protocolVersion"), highest, "version")
        elif "0.9.0" in versions:
            host.equal(response.get("result", {}).get("protocolVersion"), "0.9.0", "version", PICKS)


async def refused(host: HostScene, *versions: str) -> tuple[Caller, Json]:
    caller = await host.connect()
    response = await caller.request("initialize", protocolVersions=[*versions])
    expect_error(response, Code.UNSUPPORTED_VERSION, REFUSES)
    return caller, response["error"]


def _line(version: object) -> str | None:
    """What compatible versions share. None for any range but a caret's."""
    match = re.fullmatch(r"\^?(?:(0\.\d+)|([1-9]\d*)\.\d+)\.\d+", str(version))
    return match[1] or match[2] if match else None


@case(REFUSES)
async def unsupported_offer(host: HostScene) -> None:
    """An offer of 99.0.0 gets -32005, as does one that only looks like the host's version."""
    for version in ("0.90.0", "90.9.0", "0.0.9", "91.0.0", "100.0.0", UNSUPPORTED):
        _, error = await refused(host, version)
    named = member(error, "data").get("supportedVersions")
    lines = {_line(each) for each in named} if isinstance(named, list) else set()
    for version in ("0.1.0", "0.8.0", "0.10.0", "2.0.0") if lines and all(lines) else ():
        if _line(version) not in lines:  # By the host's own word, it does not speak this one.
            await refused(host, version)
    empty = await host.offer(protocolVersions=[])
    host.check("error" in empty, "an empty offer was accepted")


@case("ahp-host.names-versions", REFUSES)
async def refusal_names_versions(host: HostScene, offered: Sequence[str] = (UNSUPPORTED,)) -> None:
    """The refusal says which versions the host supports."""
    versions = member((await refused(host, *offered))[1], "data").get("supportedVersions")
    named = isinstance(versions, list) and versions and all(isinstance(v, str) for v in versions)
    host.check(named, "the error has no supportedVersions", "ahp-host.names-versions")


@case(CLOSES, REFUSES)
async def refusal_closes(host: HostScene, offered: Sequence[str] = (UNSUPPORTED,)) -> None:
    """After -32005 the host closes the connection."""
    caller, _ = await refused(host, *offered)
    await caller.socket.wait_closed("the host to close the connection")


@sampled(
    *(CLOSES, REFUSES, "ahp-host.names-versions"),
    values=lambda _: st.lists(
        st.tuples(st.integers(90, 99), st.integers(0, 9)), min_size=1, max_size=3
    ),
    examples=2,
)
async def unsupported_offers(host: HostScene, numbers: list[tuple[int, int]]) -> None:
    """Any offer of far-off versions gets -32005 with the supported ones, and is hung up on."""
    for part in (refusal_names_versions, refusal_closes):
        await part(host, [f"{major}.{minor}.0" for major, minor in numbers])


@case("ahp-host.ping")
async def ping(host: HostScene) -> None:
    """`ping` is answered before `initialize` and after it."""
    caller = await host.connect()
    await caller.result("ping")
    await caller.initialize()
    await caller.result("ping")


async def ungreeted(host: HostScene, *channels: str) -> AsyncIterator[Caller]:
    """Connections with no handshake: fresh, after a ping, and after each way to fail one."""
    known = await host.client()
    known.socket.close()
    offer: Json = {"protocolVersions": [UNSUPPORTED], "initialSubscriptions": [*channels]}
    attempts: tuple[tuple[str, Json], ...] = (
        ("ping", {}),
        ("initialize", offer),
        ("initialize", offer | {"protocolVersions": []}),
        ("reconnect", {"subscriptions": [*channels]}),
    )
    caller = await host.connect()
    caller.extra = {"clientId": known.id}
    yield caller
    for method, params in attempts:
        caller = await host.connect()
        if not await caller.is_served(method, clientId=caller.id, **params) or method == "ping":
            await caller.is_served("ping")
            yield caller
    caller = await host.connect()  # What follows is on its way before the refusal is.
    caller.start("initialize", **offer)
    yield caller


@case(HANDSHAKE)
async def request_before_initialize(host: HostScene) -> None:
    """Neither the sessions nor the state of one go to a connection that has not negotiated."""
    channels = [ROOT, *(await (await host.client()).sessions())[:1]]
    calls = [("listSessions", ROOT), *(("subscribe", uri) for uri in channels)]
    async for early in ungreeted(host):
        for method, channel in calls:
            served = await early.is_served(method, channel)
            host.check(not served, f"{method} was served before initialize")
        calls.append(calls.pop(0))  # A host that hangs up hears only the first.
    resumed = []
    for caller in (await host.connect(), (await refused(host, UNSUPPORTED))[0]):
        resumed.append(await (await host.connect(caller.id)).is_served("reconnect"))
    host.check(resumed != [False, True], "a refused initialize made its client known")


@case(HANDSHAKE, RESUMES, each=("initialize", "reconnect"))
async def malformed(host: HostScene, method: str) -> None:
    """A handshake that is refused for its list of channels has not succeeded."""
    known = await host.client()
    known.socket.close()
    caller = await host.connect(known.id)
    caller.account.judged = False  # A lenient host may accept it.
    if not await caller.is_served(method, initialSubscriptions=7, subscriptions=7):
        rule = RESUMES if method == "reconnect" else HANDSHAKE
        host.check(not await caller.is_served("listSessions"), "it was served after that", rule)


@case("ahp-host.unknown-meta")
async def meta(host: HostScene) -> None:
    """Unknown keys in `_meta` are ignored."""
    caller = await host.connect()
    caller.extra = META
    seen = (await caller.initialize())["serverSeq"]
    await caller.sessions()
    for method in ("ping", "subscribe"):
        await caller.result(method)
    caller.socket.close()
    await host.come_back(caller, seen, [ROOT])


@case("ahp-host.snapshot", SHAPE)
async def subscribe_to_the_root(host: HostScene) -> None:
    """`subscribe` gives the root's snapshot, no older than the handshake."""
    await (await host.client()).subscribe(ROOT)


@case("ahp-host.snapshot")
async def initial_subscriptions(host: HostScene) -> None:
    """`initialize` gives a snapshot for each initial subscription, and for nothing else."""
    # On someone's editor, subscribing to a session can make it write.
    sessions = [] if host.context.server else (await (await host.client()).sessions())[:2]
    for wanted in ([ROOT], [], [*sessions, ROOT]):
        result = await (await host.connect()).result("initialize", initialSubscriptions=wanted)
        given = sorted(each["resource"] for each in result["snapshots"])
        host.equal(given, sorted(wanted), "snapshots")
    wanted = [host.no_channel(), ROOT, host.no_channel("chat")]
    await host.offer(initialSubscriptions=wanted)


@case("ahp-host.unknown-channel")
async def subscribe_to_nothing(host: HostScene) -> None:
    """Subscribing to a session that does not exist is an error, and the connection lives on."""
    caller = await host.client()
    absent = host.no_channel()
    host.ledger.gone.update(odd := ("ahp-session:/constructor", "ahp-session:/", "__proto__"))
    for uri in (absent, absent, host.no_channel("chat"), *odd):
        await caller.request("subscribe", uri)
    await caller.subscribe(ROOT)


async def pages_add_up(host: HostScene, caller: Caller, limit: int) -> None:
    before = await caller.sessions()
    # Few pages, however many sessions an editor has.
    paged = await caller.sessions(limit=max(limit, len(before) // 5))
    if before == await caller.sessions():  # Otherwise its owner was at work meanwhile.
        host.check(len(set(before)) == len(before), "a session is listed twice")
        host.equal(sorted(paged), sorted(before), "sessions on the pages")


@case("ahp-host.catalogue", SHAPE, each={"one": 1, "two": 2})
async def pages_of(host: HostScene, limit: int) -> None:
    """The pages hold each session once. A host that does not page gives them all at once."""
    await pages_add_up(host, await host.client(), limit)


async def cursor_is_checked(host: HostScene, caller: Caller) -> None:
    pages = "nextCursor" in await caller.result("listSessions", limit=1)
    for cursor in (f"wiregate-{uuid4()}", "999999", "-1"):
        response = await caller.request("listSessions", limit=1, cursor=cursor)
        if "error" in response:
            expect_error(response, Code.INVALID_PARAMS)
        host.check("error" in response or not pages, f"it pages, and took the cursor {cursor}")


@case("ahp-host.unknown-cursor")
async def made_up_cursor(host: HostScene) -> None:
    """A cursor that the host never gave gets -32602, unless the host does not page."""
    await cursor_is_checked(host, await host.client())


@case("ahp-host.reconnect", SHAPE)
async def reconnect(host: HostScene) -> None:
    """`reconnect` takes the place of `initialize`, and accounts for each channel."""
    first, absent = await host.client(), host.no_channel()
    seen = (await first.subscribe(ROOT))["fromSeq"]
    first.socket.wire.drop()
    second, _ = await host.come_back(first, seen, [absent, ROOT, host.no_channel("chat")])
    await second.sessions()
    second.socket.close()  # Once more, after a clean close.
    await (await host.come_back(second, seen, [ROOT]))[0].sessions()


@case("ahp-host.unknown-client")
async def reconnect_of_a_stranger(host: HostScene) -> None:
    """A `clientId` that the host never saw gets -32008, and may then initialize."""
    caller = await host.connect()
    expect_error(await caller.request("reconnect", subscriptions=[ROOT]), Code.NOT_FOUND)
    await caller.initialize()
