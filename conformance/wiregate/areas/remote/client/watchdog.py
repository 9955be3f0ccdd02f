"""The idle watchdog."""

from collections.abc import Callable
from itertools import product

from wsproto.frame_protocol import CloseReason

from wiregate.areas.remote.client.monitors import NO_RECONNECT
from wiregate.areas.remote.client.scene import ACCOUNT, DOWN, PROMPTLY, Connected, RemoteClientScene
from wiregate.areas.remote.client.scripted import ClientLink, Sent
from wiregate.areas.remote.client.silence import (
    ACTIVITY,
    ANSWERS,
    IDLE_MS,
    IDLE_PROBE,
    IS_ACTIVITY,
    LATE_MS,
    NOISE,
    PROBE_MS,
    RARE_ACTIVITY,
    given_up,
    probed,
    probes_come,
)
from wiregate.live.cases import also, case
from wiregate.live.manners import DEAF

LETS_GO, ENDS_PROBING = "remote-watchdog.lets-go", "remote-watchdog.traffic-ends-probing"


@also("second-probe-after-10-more", "remote-watchdog.second-probe", given=2)
@case(IDLE_PROBE)
async def probe_after_30_seconds(scene: Connected, probes: int = 1) -> None:
    """A probe comes after 30 s of silence, and a second at 40 s. Neither refreshes the account."""
    await probes_come(scene, probes)
    scene.equal(scene.state, "ready", "state")


@case(IDLE_PROBE, each=("signed-out", "error", "silence"))
async def watched_after_any_account(scene: RemoteClientScene, answer: str) -> None:
    """However the account read ended, a probe comes: after a late answer, a full 30 s later."""
    op, account = await scene.connect_held("account")
    await scene.pass_time(15_000 if answer == "silence" else 11_000)
    ANSWERS.get(answer, lambda _account: None)(account)
    await scene.connected(op, ACCOUNT)
    if answer in ANSWERS:
        await probed(scene)
    await scene.eventually(lambda: scene.server.probes, "a probe", IDLE_MS + LATE_MS)


@case(IDLE_PROBE)
async def own_sends_are_not_activity(scene: Connected) -> None:
    """Calls that are sent after 20 s, and wait, time out or are cancelled, move no probe."""
    await scene.pass_time(20_000)
    await scene.started(timeout_ms=3_000)
    await scene.cancel(await scene.started())
    await scene.started("turn/start")
    await probed(scene)


@case(IS_ACTIVITY, each=ACTIVITY)
async def activity_starts_the_wait_again(
    scene: Connected, act: Callable[[ClientLink], None]
) -> None:
    """After a message at 20 s and another just after, the probe comes 30 s from the second."""
    for after_ms in (20_000, 400):
        await scene.pass_time(after_ms)
        act(scene.server.link)
    await probed(scene)


@case(IS_ACTIVITY, ENDS_PROBING)
async def any_message_shows_life(scene: Connected) -> None:
    """Each kind comes in the idle time, and in turn during a first probe and a second."""
    scene.clock.require(1_000_000)
    for number, act in enumerate((ACTIVITY | RARE_ACTIVITY).values()):
        scene.server.link.notify()
        await scene.pass_time(20_000)
        act(scene.server.link)
        await probes_come(scene, 1 + number % 2)
        await scene.pass_time(5_000)
        probes = len(scene.server.probes)
        act(scene.server.link)
        await scene.pass_time(PROBE_MS + 3 * LATE_MS)
        went_on = scene.server.probes[probes:] or scene.server.link.socket.closed
        scene.check(not went_on, "it went on probing", ENDS_PROBING)


@case(IS_ACTIVITY, each=("signed-in", "error", "overloaded", "cancelled", "timed-out", "twice"))
async def reply_to_a_call_is_activity(scene: Connected, kind: str) -> None:
    """After any reply at 20 s, even to a call that has ended, the probe comes at 50 s."""
    call = await scene.started("turn/start", timeout_ms=10_000 if kind == "timed-out" else 60_000)
    if kind == "cancelled":
        await scene.cancel(call)
    elif kind == "twice":
        call.sends[0].answer()
    await scene.pass_time(20_000)
    ANSWERS.get(kind, Sent.answer)(call.sends[0])
    await probed(scene)


@also("overloaded-probe", "remote-watchdog.probe-not-retried", given="overloaded")
@case(IS_ACTIVITY, each=("signed-in", "signed-out", "error"))
async def answered_probe_keeps_it(scene: Connected, answer: str) -> None:
    """Any answer to a first probe or a second shows life. The next comes 30 s later, no sooner."""
    for probes in (1, 2) if scene.clock.virtual else (1,):
        probe = (await probes_come(scene, probes))[-1]
        await scene.pass_time(2_000)
        ANSWERS[answer](probe)
    await probed(scene)
    scene.equal(scene.state, "ready", "state")
    await scene.round_trip(IS_ACTIVITY)


@case("remote-watchdog.not-activity", each=NOISE)
async def noise_is_not_activity(
    scene: Connected, make_noise: Callable[[ClientLink], object]
) -> None:
    """Noise before the first probe and during it changes none of the three times."""
    link = scene.server.link
    await scene.pass_time(20_000)
    make_noise(link)
    await scene.settle()
    if link.socket.closed:
        return scene.check(make_noise not in (NOISE["ping"], NOISE["pong"]), "it closed on that")
    await probed(scene)
    await scene.pass_time(2_000)
    make_noise(link)
    await scene.settle()
    if not link.socket.closed:
        await probed(scene, 2)
        await given_up(scene)
    return None


@case("remote-watchdog.not-activity")
async def ping_with_the_upgrade(scene: RemoteClientScene) -> None:
    """A frame that comes in one write with the 101 is read like any other."""
    op, handshake = await scene.connect_held("handshake")
    scene.server.accept(handshake, ping=b"early")
    await scene.until(lambda: b"early" in scene.server.link.socket.pongs, "a pong")
    await scene.connected(op)


@case(ENDS_PROBING, each={"first-probe": 1, "second-probe": 2})
async def traffic_during_a_probe(scene: Connected, probes: int) -> None:
    """A notification comes while a probe is out. The next silence gets two probes of its own."""
    scene.clock.require(IDLE_MS + probes * PROBE_MS + IDLE_MS + 2 * PROBE_MS)
    await probes_come(scene, probes)
    await scene.pass_time(5_000)
    scene.server.link.notify()
    for number in (1, 2):
        await probed(scene, number, 5_000 + LATE_MS)
    scene.equal(scene.state, "ready", "state")


@case(IS_ACTIVITY, each={"the-first": 0, "the-second": 1})
async def answer_at_the_last_moment(scene: Connected, which: int) -> None:
    """An answer to either probe, during the second, saves the connection."""
    await probes_come(scene)
    await scene.pass_time(4_000)
    scene.server.probes[which].answer()
    await scene.pass_time(15_000)
    await scene.round_trip()


@case("remote-watchdog.close", LETS_GO)
async def two_silent_probes_close_it(scene: Connected) -> None:
    """At 50 s it closes, is degraded and ends its calls, though a Close gets no answer."""
    scene.journal.manners |= {DEAF}
    calls = [await scene.started("turn/start")]
    await probes_come(scene)
    calls.append(await scene.started())
    await given_up(scene)
    degraded = "the status degraded, with no answer to its Close frame"
    await scene.eventually(lambda: scene.state == "degraded", degraded, LATE_MS)
    for call in calls:
        await scene.ends(call, "closed")
    wire = scene.server.link.socket.wire
    await scene.eventually(lambda: wire.closed, "the TCP connection to end", 5_000, LETS_GO)
    await scene.pass_time(5_000, 200)
    status = await scene.status()
    shown = status["state"], status.get("failure", "peer-unresponsive")
    scene.equal(shown, ("degraded", "peer-unresponsive"), "state and failure")


@case(NO_RECONNECT, each=("silence", "close", "reset"))
async def nothing_reconnects_by_itself(scene: Connected, how: str) -> None:
    """After the connection is lost, the next handshake is that of an explicit connect."""
    if how == "silence":
        await probes_come(scene)
        await given_up(scene)
    else:
        scene.server.link.end(how)
    await scene.expect_state(*DOWN)
    for virtual_ms in (1_000, 10_000, 600_000):
        await scene.pass_time(virtual_ms, 3_000)
    await scene.refused(scene.call("model/list"), "a call was accepted with no connection")
    scene.check(scene.state in DOWN, f"it became {scene.state} by itself")
    await scene.connect()
    scene.equal(len(scene.server.handshakes), 2, "number of handshakes")


@case("remote-watchdog.own-generation", each={"idle": 0, "first-probe": 1, "second-probe": 2})
async def new_generation_starts_afresh(scene: Connected, probes: int) -> None:
    """A connect during the old connection's silence gets its own full 30 s."""
    await probes_come(scene, probes)
    await scene.pass_time(5_000)
    await scene.connect()
    await probes_come(scene, 2 if scene.clock.virtual else 1)
    scene.equal(scene.state, "ready", "state")


@case(NO_RECONNECT, PROMPTLY)
async def no_close_code_is_special(scene: Connected) -> None:
    """With any code or none, and TCP left open or not, a Close ends calls and starts nothing."""
    codes = (1000, CloseReason.NO_STATUS_RCVD, 1008, 1011, 1012, 1013, 4000)
    for how, code in product(("close", "linger"), codes):
        call = await scene.started()
        scene.server.link.end(how, "", code)
        await scene.ends(call, "closed", rule=PROMPTLY)
        await scene.expect_state(*DOWN)
        await scene.pass_time(120_000, 1_500)
        scene.check(scene.state in DOWN, f"after the code {code} it became {scene.state} by itself")
        await scene.connect()
