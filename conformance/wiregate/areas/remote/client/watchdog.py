"""The idle watchdog."""

from collections.abc import Callable

from wsproto import events
from wsproto.frame_protocol import CloseReason

from wiregate.areas.remote.client.calls import LONGER_THAN_ANY_WAIT_MS, started
from wiregate.areas.remote.client.scene import DOWN, Connected, RemoteClientScene
from wiregate.areas.remote.client.scripted import OVERLOAD, SIGNED_OUT, Link, Sent
from wiregate.live.cases import case
from wiregate.live.manners import DEAF

LETS_GO = "remote-watchdog.lets-go"
IDLE_MS, PROBE_MS, LATE_MS = 30_000, 10_000, 1_000


def _frame(link: Link, frame: events.Ping | events.Pong) -> None:
    link.socket.wire.sent(f"({type(frame).__name__.lower()})")
    link.socket.send_frame(frame)


ACTIVITY: dict[str, Callable[[Link], None]] = {
    "notification": Link.notify,
    "server-request": Link.request,
    "stray-reply": Link.stray_reply,
}
RARE_ACTIVITY: dict[str, Callable[[Link], None]] = {
    "in-fragments": lambda link: link.socket.send_text('{"method":"a","params":{}}', 3),
    "stray-string-id": lambda link: link.socket.send({"id": "stray", "result": {}}),
    "bare-notification": lambda link: link.socket.send({"method": "future/event"}),
    "request-with-id-0": lambda link: link.request(0),
    "bare-request": lambda link: link.socket.send({"id": "s", "method": "future/request"}),
    "stray-null-result": lambda link: link.socket.send({"id": 987_654_321, "result": None}),
    "stray-error": lambda link: link.socket.send({"id": 987_654_321, "error": OVERLOAD}),
}
NOISE: dict[str, Callable[[Link], object]] = {
    "ping": lambda link: _frame(link, events.Ping(b"alive")),
    "pong": lambda link: _frame(link, events.Pong(b"alive")),
    "not-json": lambda link: link.socket.send_text('{"method":'),
    "not-json-rpc": lambda link: link.socket.send_text('{"alive":true}'),
    "half-a-message": lambda link: link.socket.send_frame(events.TextMessage("{", True, False)),
    "not-an-object": lambda link: [*map(link.socket.send_text, ("null", "[]", '{"method":7}'))],
}
ANSWERS: dict[str, Callable[[Sent], None]] = {
    "signed-in": Sent.answer,
    "signed-out": lambda probe: probe.respond({"result": SIGNED_OUT}),
    "error": Sent.fail,
    "overloaded": Sent.overload,
}


async def probed(
    scene: RemoteClientScene, since_ms: int, after_ms: int = IDLE_MS, late_ms: int = LATE_MS
) -> Sent:
    """The next probe comes then, and the socket is open until it does."""
    server, before = scene.server, len(scene.server.probes)

    def acted() -> object:
        return server.probes[before:] or server.link.socket.closed

    await scene.due(acted, "a probe or a close", since_ms, after_ms, late_ms)
    scene.check(server.probes[before:], "the socket was closed where a probe was due")
    await scene.settle()
    scene.equal(len(server.probes) - before, 1, "number of probes")
    params = server.probes[-1].params
    flag = params.get("refreshToken") if isinstance(params, dict) else None
    scene.equal(flag, False, "refreshToken in the probe", "remote-watchdog.idle-probe")
    return server.probes[-1]


async def probed_twice(scene: RemoteClientScene, since_ms: int) -> Sent:
    await probed(scene, since_ms)
    return await probed(scene, since_ms, IDLE_MS + PROBE_MS, 2 * LATE_MS)


async def given_up(scene: RemoteClientScene, since_ms: int) -> None:
    link, probes = scene.server.link, len(scene.server.probes)

    def acted() -> object:
        return link.socket.closed or scene.server.probes[probes:]

    await scene.due(acted, "the close", since_ms, IDLE_MS + 2 * PROBE_MS, 3 * LATE_MS)
    scene.check(link.socket.closed, "a third probe came where the close was due")


@case("remote-watchdog.idle-probe")
async def probe_after_30_seconds(scene: Connected) -> None:
    """The first probe comes after 30 s of silence, and does not refresh the account."""
    await probed(scene, scene.since_ms)


@case("remote-watchdog.idle-probe", each={n: n for n in ("signed-out", "error", "silence")})
async def watched_after_any_account(scene: RemoteClientScene, answer: str) -> None:
    """However the account read ended, a probe comes: after a late answer, a full 30 s later."""
    op, account = await scene.connect_held("account")
    await scene.pass_time(15_000 if answer == "silence" else 11_000)
    since_ms = scene.clock.now_ms()
    if answer in ANSWERS:
        ANSWERS[answer](account)
    await scene.connected(op, "remote-startup.account")
    if answer in ANSWERS:
        await probed(scene, since_ms)
    await scene.eventually(lambda: scene.server.probes, "a probe", IDLE_MS + LATE_MS)


@case("remote-watchdog.activity", each={n: n for n in ("cancelled", "timeout", "result")})
async def late_reply_is_activity(scene: Connected, outcome: str) -> None:
    """A call has ended in this way. After a reply to it at 20 s, the probe comes at 50 s."""
    call = await started(scene, "turn/start", timeout_ms=10_000)
    if outcome == "cancelled":
        await scene.cancel(call)
    elif outcome == "result":
        call.sends[0].answer()
    await scene.pass_time(20_000)
    since_ms = scene.clock.now_ms()
    call.sends[0].answer()
    await probed(scene, since_ms)


@case("remote-watchdog.idle-probe")
async def own_sends_are_not_activity(scene: Connected) -> None:
    """Calls that are sent after 20 s, and wait, time out or are cancelled, move no probe."""
    await scene.pass_time(20_000)
    await started(scene, timeout_ms=3_000)
    await scene.cancel(await started(scene))
    await started(scene, "turn/start")
    await probed(scene, scene.since_ms)


@case("remote-watchdog.activity", each=ACTIVITY)
async def activity_starts_the_wait_again(scene: Connected, act: Callable[[Link], None]) -> None:
    """After a message at 20 s and another just after, the probe comes 30 s from the second."""
    for after_ms in (20_000, 400):
        await scene.pass_time(after_ms)
        since_ms = scene.clock.now_ms()
        act(scene.server.link)
    await probed(scene, since_ms)


@case("remote-watchdog.activity", "remote-watchdog.traffic-ends-probing")
async def any_message_shows_life(scene: Connected) -> None:
    """Each kind comes in the idle time, and in turn during a first probe and a second."""
    scene.clock.require(1_000_000)
    for number, act in enumerate((ACTIVITY | RARE_ACTIVITY).values()):
        scene.server.link.notify()
        await scene.pass_time(20_000)
        since_ms = scene.clock.now_ms()
        act(scene.server.link)
        await (probed_twice if number % 2 else probed)(scene, since_ms)
        await scene.pass_time(5_000)
        probes = len(scene.server.probes)
        act(scene.server.link)
        await scene.pass_time(PROBE_MS + 3 * LATE_MS)
        went_on = scene.server.probes[probes:] or scene.server.link.socket.closed
        scene.check(not went_on, "it went on probing", "remote-watchdog.traffic-ends-probing")


@case(
    "remote-watchdog.activity", each={n: ANSWERS[n] for n in ("signed-in", "error", "overloaded")}
)
async def reply_to_a_call_is_activity(scene: Connected, answer: Callable[[Sent], None]) -> None:
    """After a reply at 20 s, be it a result or an error, the probe comes at 50 s."""
    call = await started(scene, "turn/start")
    await scene.pass_time(20_000)
    since_ms = scene.clock.now_ms()
    answer(call.sends[0])
    await probed(scene, since_ms)


@case(
    "remote-watchdog.activity", each={n: ANSWERS[n] for n in ("signed-in", "signed-out", "error")}
)
async def answered_probe_keeps_it(scene: Connected, answer: Callable[[Sent], None]) -> None:
    """Any answer to a probe shows life: the client stays ready, and probes again in 30 s."""
    probe = await probed(scene, scene.since_ms)
    await scene.pass_time(2_000)
    since_ms = scene.clock.now_ms()
    answer(probe)
    await probed(scene, since_ms)
    scene.equal(scene.state, "ready", "state")


@case("remote-watchdog.probe-not-retried")
async def overloaded_probe(scene: Connected) -> None:
    """A probe that meets an overload is not retried, and the next comes 30 s later."""
    probe = await probed(scene, scene.since_ms)
    await scene.pass_time(1)
    since_ms = scene.clock.now_ms()
    probe.overload()
    await scene.pass_time(LONGER_THAN_ANY_WAIT_MS)
    scene.equal(len(scene.server.probes), 1, "number of probes")
    await probed(scene, since_ms)
    if scene.clock.virtual:
        probe = await probed(scene, since_ms, IDLE_MS + PROBE_MS, 2 * LATE_MS)
        await scene.pass_time(1)
        probe.overload()
        await scene.pass_time(PROBE_MS + LATE_MS)
        scene.equal(len(scene.server.probes), 3, "number of probes")
        await scene.round_trip("remote-watchdog.activity")


@case("remote-watchdog.not-activity", each=NOISE)
async def noise_is_not_activity(scene: Connected, make_noise: Callable[[Link], object]) -> None:
    """Noise before the first probe and during it changes none of the three times."""
    link = scene.server.link
    await scene.pass_time(20_000)
    make_noise(link)
    await scene.settle()
    if link.socket.closed:
        return scene.check(make_noise not in (NOISE["ping"], NOISE["pong"]), "it closed on that")
    await probed(scene, scene.since_ms)
    await scene.pass_time(2_000)
    make_noise(link)
    await scene.settle()
    if not link.socket.closed:
        await probed(scene, scene.since_ms, IDLE_MS + PROBE_MS, 2 * LATE_MS)
        await given_up(scene, scene.since_ms)
    return None


@case("remote-watchdog.traffic-ends-probing", each={"first-probe": 1, "second-probe": 2})
async def traffic_during_a_probe(scene: Connected, probes: int) -> None:
    """A notification comes while a probe is out. The next silence gets two probes of its own."""
    scene.clock.require(IDLE_MS + probes * PROBE_MS + IDLE_MS + 2 * PROBE_MS)
    await (probed if probes == 1 else probed_twice)(scene, scene.since_ms)
    await scene.pass_time(5_000)
    since_ms = scene.clock.now_ms()
    scene.server.link.notify()
    await probed(scene, since_ms, IDLE_MS, 5_000 + 2 * LATE_MS)
    await probed(scene, since_ms, IDLE_MS + PROBE_MS, 5_000 + 3 * LATE_MS)
    scene.equal(scene.state, "ready", "state")


@case("remote-watchdog.second-probe")
async def second_probe_after_10_more(scene: Connected) -> None:
    """With no answer to the first probe, the second comes at 40 s, and the client is ready."""
    await probed_twice(scene, scene.since_ms)
    scene.equal(scene.state, "ready", "state")


@case("remote-watchdog.activity", each={"the-first": 0, "the-second": 1})
async def answer_at_the_last_moment(scene: Connected, which: int) -> None:
    """An answer to either probe, during the second, saves the connection."""
    await probed_twice(scene, scene.since_ms)
    await scene.pass_time(4_000)
    scene.server.probes[which].answer()
    await scene.pass_time(15_000)
    await scene.round_trip()


@case("remote-watchdog.close", LETS_GO)
async def two_silent_probes_close_it(scene: Connected) -> None:
    """At 50 s it closes, is degraded and ends its calls, though a Close gets no answer."""
    scene.journal.manners |= {DEAF}
    calls = [await started(scene, "turn/start")]
    await probed_twice(scene, scene.since_ms)
    calls.append(await started(scene))
    await given_up(scene, scene.since_ms)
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


@case("remote-watchdog.no-reconnect", each={how: how for how in ("silence", "close", "reset")})
async def nothing_reconnects_by_itself(scene: Connected, how: str) -> None:
    """After the connection is lost, the next handshake is that of an explicit connect."""
    if how == "silence":
        await probed_twice(scene, scene.since_ms)
        await given_up(scene, scene.since_ms)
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
    if probes:
        await (probed if probes == 1 else probed_twice)(scene, scene.since_ms)
    await scene.pass_time(5_000)
    op = await scene.connect()
    await (probed_twice if scene.clock.virtual else probed)(scene, op.since_ms)
    scene.equal(scene.state, "ready", "state")


@case("remote-watchdog.no-reconnect", "remote-retry.ends-promptly")
async def no_close_code_is_special(scene: Connected) -> None:
    """A normal close, a restart and "try again later" each end the calls and start nothing."""
    for code in (1000, CloseReason.NO_STATUS_RCVD, 1008, 1011, 1012, 1013, 4000):
        call = await started(scene)
        scene.server.link.end("close", "", code)
        await scene.ends(call, "closed", rule="remote-retry.ends-promptly")
        await scene.expect_state(*DOWN)
        await scene.pass_time(120_000, 1_500)
        scene.check(scene.state in DOWN, f"after the code {code} it became {scene.state} by itself")
        await scene.connect()
