"""How a start-up fails, and what it says of the cause."""

from collections.abc import Callable

from wiregate.areas.remote.client.calls import MALFORMED
from wiregate.areas.remote.client.route_scene import RouteScene
from wiregate.areas.remote.client.scene import CATEGORY, CLEANUP, DOWN, RemoteClientScene
from wiregate.areas.remote.client.scripted import Sent
from wiregate.areas.remote.client.stages import CAPS_MS, cleaned_up, dawdle
from wiregate.live.answers import OUTAGES
from wiregate.live.cases import case

STAGE_CATEGORIES = {"initialize": "initialize", "account": "account-read"}


def _categories(status: int) -> tuple[str, ...]:
    return ("auth",) if status in (401, 403) else ("upgrade", "network")


@case(CATEGORY, CLEANUP, each=("401", "403", "200", "404", "429", "503", "drop", "reset"))
async def handshake_fails(scene: RemoteClientScene, answer: str) -> None:
    """The category tells a rejected token from any other failure, and nothing is retried."""
    if answer.isdecimal():
        await scene.ends(await scene.turned_away(status=int(answer)), *_categories(int(answer)))
        await cleaned_up(scene)
    else:  # An HTTP library may repeat a request that got no byte in answer.
        scene.server.peer.route("GET", "*", OUTAGES[answer])
        await scene.ends(scene.start_connect(), "network")


@case(CATEGORY, CLEANUP, each={"error": Sent.fail, "overload": Sent.overload})
async def initialize_fails(scene: RemoteClientScene, answer: Callable[[Sent], None]) -> None:
    """Any error for initialize, which is not a read, ends the attempt as `initialize`."""
    await scene.ends(await scene.spoiled("initialize", answer), "initialize")
    await cleaned_up(scene)


@case(CATEGORY, each=tuple(STAGE_CATEGORIES))
async def closed_during_start_up(scene: RemoteClientScene, stage: str) -> None:
    """However the server ends it, the attempt fails at once, and in its own stage's category."""
    for how, code in (("close", 1000), ("linger", 1008), ("reset", 0), ("drop", 0)):
        op, held = await scene.connect_held(stage)
        held.link.end(how, "401 Unauthorized", code)
        await scene.ends(op, STAGE_CATEGORIES[stage], "closed")
    await cleaned_up(scene)
    op, held = await scene.connect_held(stage)
    held.answer()
    held.link.end("close")  # With the answer, so that it falls between two steps.
    await op.call
    await scene.expect_state(*DOWN, rule=CLEANUP)


@case(CATEGORY, CLEANUP)
async def each_cause_has_its_category(scene: RouteScene) -> None:
    """Rarer causes, one after another, so that none may be told as the one before."""
    for status in (400, 403, 402, 407, 408, 401, 426, 500, 504):
        await scene.ends(await scene.turned_away(status=status), *_categories(status))
    op, handshake = await scene.connect_held("handshake")
    handshake.start_stream({"www-authenticate": "Basic", "retry-after": "1"}, 401)
    handshake.write(b"certificate timeout " * 500)
    handshake.end()
    await scene.ends(op, "auth")
    op, handshake = await scene.connect_held("handshake")
    dawdle(handshake)
    handshake.wire.drop()
    await scene.ends(op, "network", "upgrade")
    hangs_up = await scene.peer("other-server")
    hangs_up.mute, op = True, scene.start_connect(f"wss://127.0.0.1:{hangs_up.port}")
    await scene.until(lambda: hangs_up.connections or op.reply, "a connection")
    await scene.settle()
    await hangs_up.close()  # TLS fails, and no certificate is to blame.
    await scene.ends(op, "network")
    op, initialize = await scene.connect_held("initialize")
    initialize.respond(MALFORMED["result-and-another-error"])
    await scene.eventually(lambda: op.reply, "the attempt to end", CAPS_MS["initialize"] + 1_000)
    scene.check(op.outcome != "ok", "a malformed reply initialized it", "remote-retry.malformed")


@case(CATEGORY, CLEANUP)
async def nothing_listens(scene: RouteScene) -> None:
    """A refused TCP connection is a network failure, and nothing is tried again by itself."""
    await scene.fails_unsent(scene.start_connect(f"ws://127.0.0.1:{scene.dead_port()}"), "network")
    dials = scene.count("dial")
    await scene.pass_time(60_000, 1)
    scene.equal(scene.count("dial"), dials, "number of dials", CLEANUP)
