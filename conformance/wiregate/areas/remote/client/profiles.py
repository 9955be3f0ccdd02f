"""Profiles: saving, applying, reconnecting and restarting."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from wiregate.areas.remote import EDITOR, needs
from wiregate.areas.remote.client.calls import begin_wait, started
from wiregate.areas.remote.client.changes import EDITS, INVALID, REMOVALS, Change
from wiregate.areas.remote.client.monitors import NO_RECONNECT
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.profile_scene import PROFILE, ProfileScene
from wiregate.areas.remote.client.scene import DOWN
from wiregate.areas.remote.client.stages import ends_at_cap
from wiregate.areas.remote.client.watchdog import probed
from wiregate.live.cases import case
from wiregate.live.scene import blaming

RECONNECT, LOCAL = needs("reconnect"), needs("local", "reconnect", "restart")
SEPARATORS = ",;" if sys.platform == "win32" else ",;|:"  # Those that a path may hold.
BLANK, IDLE_PROBE = "remote-profiles.blank-name", "remote-watchdog.idle-probe"
STATUS = "remote-profiles.status"
FIRST, SHAPE = "remote-profiles.rejected-first", "remote-profiles.rejection-shape"


async def rejected(scene: ProfileScene, start: Callable[[], Op], *reasons: str) -> None:
    """The op is rejected for one of these reasons, and has no effect at all."""
    effects, status = scene.effects(), await scene.status()
    op = start()
    reply = await scene.until(lambda: op.reply, "a rejection")
    scene.check(op.outcome == "error", f"it was not rejected with -32051 ({op.outcome})")
    reason = scene.reason_of((reply.ok or {})["error"])
    scene.check(reason in reasons, f"the reason is {reason}, not {' or '.join(reasons)}")
    await scene.expect_untouched(effects, FIRST)
    scene.equal(await scene.status(), status, "status after the rejection", FIRST)


async def describes(scene: ProfileScene, name: str, fingerprint: str) -> None:
    for status in (await scene.status(), scene.published[-1]):
        shown = [status.get(member) for member in ("kind", "name", "fingerprint")]
        scene.equal(shown, ["remote", name, fingerprint], f"target while {status['state']}", STATUS)


async def _saves_that_are_refused(scene: ProfileScene) -> None:
    """Of `work`, with each fault. It needs a profile named `second`."""
    for name, fault in (INVALID | {"taken-name": {"name": "second"}}).items():
        if name != "blank-name":
            op = scene.start_save(replaces=PROFILE, **fault)
            await scene.refused(op, f"it was saved: {name}", "remote-profiles.save-validates")


@case("remote-profiles.save-validates", BLANK, each=INVALID, part=EDITOR)
async def invalid_profile(scene: ProfileScene, fault: dict[str, Any]) -> None:
    """It is saved neither as a new profile nor as an edit, and without the fault it is."""
    rule, faulty = BLANK if fault == INVALID["blank-name"] else None, {"name": "second"} | fault
    await scene.refused(scene.start_save(**faulty), "it was saved", rule)
    if "token_file" not in fault:
        await scene.refused(
            scene.start_save(**faulty, enabled=False), "it was saved while disabled", rule
        )
    await scene.save("second", enabled=False)
    await scene.refused(scene.start_save("second"), "it took the name of a disabled profile")
    await scene.refused(scene.start_save(**faulty, replaces="second"), "the edit was saved", rule)
    await scene.save("second", replaces="second")


@case("remote-profiles.save-validates", part=EDITOR)
async def refused_save_changes_nothing(scene: ProfileScene) -> None:
    """After each kind of bad edit, the profile is as it was, with its unsaved edits."""
    await scene.save("second", server_root="/srv/second")
    await _saves_that_are_refused(scene)
    await scene.apply()
    scene.equal((await scene.status()).get("fingerprint"), scene.fingerprint, "fingerprint")
    if scene.client.offers("reconnect"):
        await scene.edit()
        await _saves_that_are_refused(scene)
        await rejected(scene, scene.start_reconnect, "ProfileChanged")


@case("remote-profiles.save-validates", part=EDITOR)
async def disabled_profile_needs_no_token_path(scene: ProfileScene) -> None:
    """A profile that is not enabled can be saved without one, and not enabled like that."""
    await scene.save("second", token_file="", enabled=False)
    op = scene.start_save("second", token_file="", replaces="second")
    await scene.refused(op, "it was enabled with no token path")


@case("remote-profiles.save-validates", "remote-profiles.apply-saved", part=EDITOR)
async def old_name_is_free(scene: ProfileScene) -> None:
    """After a rename or a deletion it names nothing, and a new profile may take it afresh."""
    for remove in (REMOVALS["renamed"], REMOVALS["deleted"]):
        await scene.edit()
        await remove(scene)
        op = scene.start_apply()
        await scene.fails_unsent(op, "profile-unavailable", rule="remote-profiles.apply-saved")
        await scene.save(url=scene.server.url(path="/new"))
        await scene.apply()
        if scene.client.offers("reconnect"):
            await scene.connected(scene.start_reconnect(), "remote-profiles.reconnect")


@case("remote-profiles.save-reads-nothing", part=EDITOR)
async def save_opens_no_file(scene: ProfileScene) -> None:
    """A profile with no token file yet is saved, and only applying one reads a token."""
    await scene.save("second", token_file=str(scene.folder / "not-yet"))
    scene.equal(dict(+scene.effects()), {}, "list of effects")
    await scene.apply()
    scene.check(scene.token_reads(), "the hook saw no token read when it connected")


@case("remote-profiles.fingerprint", part=EDITOR)
async def fingerprint_spans_the_metadata(scene: ProfileScene) -> None:
    """Each field changes it, as does moving text from one field to the next; the token does not."""
    seen = {scene.fingerprint: "the original"}
    root, url = str(scene.folder / "repo"), scene.server.url()
    near: list[dict[str, Any]] = [
        *({"url": each} for each in (f"{url}/Other", f"wss{url[2:]}", "ws://127.0.0.1:1")),
        {"url": scene.server.url("localhost")},
        {"token_file": str(scene.folder / "Token")},
        {"local_root": str(scene.folder / "Repo")},
        {"local_root": f"{root}/srv", "server_root": "/repo"},
        *({"server_root": f"/{'a' * 300}{end}"} for end in "bc\u00e9\u00e8"),
        *({"local_root": f"{root}{at}/a", "server_root": "/b"} for at in SEPARATORS),
        *({"local_root": root, "server_root": f"/a{at}/b"} for at in SEPARATORS),
    ]
    moved: dict[str, Change] = {str(each): partial(ProfileScene.change, **each) for each in near}
    for what, change in (EDITS | moved | {"enabled": REMOVALS["disabled"]}).items():
        same_as = seen.setdefault(str(await change(scene)), what)
        scene.check(same_as == what, f"changing {what} gives the fingerprint of {same_as}")
    scene.rotate_token()
    scene.equal(await scene.change(), scene.fingerprint, "fingerprint, with only the token changed")
    scene.check(await scene.change("Work") not in seen, "the name does not change it")


@case(
    "remote-profiles.live-untouched", STATUS, each={"saved": EDITS["url"]} | REMOVALS, part=EDITOR
)
async def change_spares_the_connection(scene: ProfileScene, change: Change) -> None:
    """The socket stays open, and the status still describes what was applied."""
    await scene.apply()
    effects, status = scene.effects(), await scene.status()
    await change(scene)
    await scene.expect_untouched(effects)
    scene.equal(await scene.status(), status, "status")
    await scene.round_trip()
    await scene.lose_connection()
    await describes(scene, PROFILE, scene.fingerprint)


@case("remote-profiles.roots-required", each={"local": "local_root", "server": "server_root"})
async def connect_without_a_root(scene: ProfileScene, root: str) -> None:
    """The connect is refused before anything else happens, and works with both roots."""
    effects = scene.effects()
    await scene.fails_unsent(scene.start_connect(**{root: ""}), "roots", "endpoint")
    await scene.expect_untouched(effects)
    await scene.connect()


@case(
    "remote-profiles.attachment-inside-root",
    needs=needs("attach"),
    each={
        "beside": "a.png",
        "dot-dot": "repo/../a.png",
        "deep-dot-dot": "repo/sub/../../a.png",
        "same-prefix": "repo-old/a.png",
    },
)
async def attachment_outside_the_root(scene: ProfileScene, outside: str) -> None:
    """No turn is started for it, and one is for a file inside the root."""
    (scene.folder / "repo/sub").mkdir()
    for name in (outside, "repo/a.png"):
        (scene.folder / name).parent.mkdir(exist_ok=True)
        (scene.folder / name).touch()
    await scene.apply()
    await scene.change(local_root=str(scene.folder))  # Saved, and not applied.
    scene.server.on_request = lambda sent: sent.answer()
    await scene.refused(scene.start("attach", path=str(scene.folder / outside)), "it was attached")
    await scene.ends(scene.start("attach", path=str(scene.folder / "repo/a.png")), "ok")
    turns = [sent for sent in scene.server.sent if sent.method == "turn/start"]
    scene.equal(len(turns), 1, "number of turns")


@case("remote-profiles.attachment-inside-root", needs=needs("attach"))
async def root_follows_the_applied_profile(scene: ProfileScene) -> None:
    """Nothing but the root that was applied last decides, however a path resembles it."""
    scene.server.on_request = lambda sent: sent.answer()
    first, second = scene.folder / "repo", scene.folder / "second"
    within = scene.folder.joinpath("copy", *second.parts[1:])
    inside = [second / name for name in ("a.png", "..a.png", "sub/b..c.png")]
    outside = [first / "a.png", within / "a.png", scene.folder / "SECOND/b.png"]
    for path in (*inside, *outside):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    if (second / "b.png").exists():  # This file system ignores case.
        outside.pop()
    await scene.apply()
    await scene.ends(scene.start("attach", path=str(outside[0])), "ok")
    await scene.save("second", local_root=str(second), server_root=first.as_posix())
    await scene.apply("second")
    if scene.has(EDITOR):
        await scene.delete("second")
    for path in inside:
        await scene.ends(scene.start("attach", path=str(path)), "ok")
    sent = len(scene.server.sent)
    for path in outside:
        await scene.refused(scene.start("attach", path=str(path)), f"{path} was attached")
    await scene.settle()
    scene.equal(len(scene.server.sent), sent, "number of requests")


@case(
    "remote-profiles.apply-saved",
    each={name: REMOVALS[name] for name in ("disabled", "deleted")},
    part=EDITOR,
)
async def unavailable_profile_is_not_applied(scene: ProfileScene, remove: Change) -> None:
    """It is refused with no effect, and another profile can be applied."""
    await scene.save("second")
    await scene.apply()
    await remove(scene)
    for _ in range(2):  # While it is the active one, and while another is.
        effects = scene.effects()
        await scene.fails_unsent(scene.start_apply(), "profile-unavailable")
        await scene.expect_untouched(effects)
        await scene.apply("second")


@case(STATUS, part=EDITOR)
async def status_names_the_target(scene: ProfileScene) -> None:
    """Connecting, ready and down, it gives the profile's name and fingerprint, and no pid."""
    await scene.apply()
    await describes(scene, PROFILE, scene.fingerprint)
    second = await scene.save("second")
    scene.hold.add("handshake")
    op = scene.start_apply("second")
    handshake = await scene.reach("handshake", op)
    await describes(scene, "second", second)
    handshake.respond(401)
    await scene.expect_state(*DOWN)
    await describes(scene, "second", second)
    third = await scene.save("third", token_file=str(scene.folder / "missing"))
    await scene.refused(scene.start_apply("third"), "it connected with no token")
    await describes(scene, "third", third)
    await scene.apply()
    await scene.disconnect()
    await describes(scene, PROFILE, scene.fingerprint)


@case(STATUS, IDLE_PROBE, needs=LOCAL)
async def pid_is_only_for_an_owned_process(scene: ProfileScene) -> None:
    """The status gives the local server's pid, and none after a switch to a remote one."""
    await scene.apply()
    remote = await scene.status()
    await scene.use_local()
    status = await scene.status()
    scene.equal(status.get("kind"), "local", "kind")
    kept = [each for each in ("name", "fingerprint") if remote.get(each, 0) == status.get(each)]
    scene.equal(kept, [], "list of what it has kept of the remote target")
    scene.check(status.get("pid") in await scene.local_pids(), "the pid is not the local server's")
    op = await scene.connected(scene.start_apply())
    scene.equal((await scene.status()).get("pid"), None, "pid of a remote server")
    if scene.clock.virtual:  # What does not hold for a local server holds again.
        with blaming(IDLE_PROBE):
            await probed(scene, op.since_ms)


async def _has_no_process(scene: ProfileScene) -> None:
    """None is left, none is started by itself, and the status gives no pid."""
    await scene.expect_state(*DOWN)
    await scene.until(lambda: all(wire.closed for wire in scene.processes.connections), "its end")
    await scene.pass_time(10_000, 200)
    status = await scene.settled(scene.status, lambda status: status.get("pid") is None)
    scene.equal((status.get("kind"), status.get("pid")), ("local", None), "kind and pid")
    scene.check(status["state"] in DOWN, "it started again by itself", NO_RECONNECT)


@case(STATUS, "remote-profiles.kind", NO_RECONNECT, needs=LOCAL)
async def local_server_ends(scene: ProfileScene) -> None:
    """It exits by itself, is restarted, and is ended by a disconnect. The target stays local."""
    await scene.apply()
    await scene.use_local()
    await scene.ends(scene.call("wiregate/exit"), "closed", rule="remote-retry.ends-promptly")
    await _has_no_process(scene)
    with blaming("remote-profiles.kind"):
        await rejected(scene, scene.start_reconnect, "RemoteConnectionRequired")
        await scene.ends(scene.start("restart"), "ok")
    await scene.disconnect()
    await _has_no_process(scene)


@case("remote-profiles.contract", needs=needs("greet"), each={"older": -1, "newer": 1})
async def other_contract_version(scene: ProfileScene, offset: int) -> None:
    """Its own version is accepted. Another is refused, and then nothing connects."""
    version = scene.contract_version
    for other in (0, version * 10) if offset < 0 else (version + 100,):
        if other != version:
            await scene.refused(scene.start("greet", version=other), f"{other} was accepted")
            await scene.refused(scene.start_connect(), "it connected after the mismatch")
            await scene.start_with({})
            await scene.first_save()
    await scene.ends(scene.start("greet", version=version), "ok")
    await scene.apply()
    await scene.lose_connection()
    await scene.refused(scene.start("greet", version=version + offset), "it was accepted")
    effects = scene.effects()
    if scene.client.offers("reconnect"):
        await scene.start_reconnect().call
    await scene.refused(scene.start_apply(), "it connected after the mismatch")
    await scene.refused(scene.start_connect(), "it connected after the mismatch")
    if scene.client.offers("local"):
        await scene.refused(await scene.start_local(), "it started a server after the mismatch")
    await scene.expect_untouched(effects)


@case("remote-profiles.reconnect", IDLE_PROBE, needs=RECONNECT, each={"ready": False, "lost": True})
async def reconnect_reads_the_token_again(scene: ProfileScene, lost: bool) -> None:
    """Rotating the token, or saving the profile unchanged, is no change: the new token is sent."""
    await scene.apply()
    old = scene.server.link
    if lost:
        old.end("drop")
        await scene.expect_state(*DOWN)
    scene.rotate_token()
    if scene.has(EDITOR):
        await scene.edit()  # The save ends it.
    await scene.change()
    op = await scene.connected(scene.start_reconnect())
    await scene.until(lambda: old.socket.closed, "the old socket to close")
    if scene.clock.virtual:
        with blaming(IDLE_PROBE):
            await probed(scene, op.since_ms)


@case(
    *("remote-profiles.fresh-profile", FIRST, SHAPE),
    needs=RECONNECT,
    each={name: (change, "ProfileChanged") for name, change in EDITS.items()}
    | {name: (change, "ProfileUnavailable") for name, change in REMOVALS.items()}
    | {"unsaved": (ProfileScene.edit, "ProfileChanged")},
    part=EDITOR,
)
async def stale_profile(scene: ProfileScene, stale: tuple[Change, str]) -> None:
    """The reconnect is rejected, while connected and once that is lost. An apply recovers."""
    await scene.save("second")
    await scene.apply()
    call = await started(scene)
    await stale[0](scene)
    await scene.bustle()
    await rejected(scene, scene.start_reconnect, stale[1])
    call.sends[0].answer()
    await scene.ends(call, "result", rule=FIRST)
    await scene.lose_connection()
    await rejected(scene, scene.start_reconnect, stale[1])
    await scene.apply("second", "remote-profiles.reconnect")
    await scene.connected(scene.start_reconnect(), "remote-profiles.reconnect")


@case("remote-profiles.fresh-profile", needs=RECONNECT, part=EDITOR)
async def save_during_an_apply(scene: ProfileScene) -> None:
    """The attempt keeps the snapshot that it began with, which the save then makes stale."""
    for start in (scene.start_apply, scene.start_reconnect):
        scene.hold.add(stage := "token" if "token-read" in scene.hooks else "handshake")
        held = await scene.reach(stage, op := start())
        save = scene.start_save(replaces=PROFILE, url=scene.server.url(path="/other"))
        await scene.settle()
        scene.proceed(held)
        await scene.connected(op)
        await scene.ends(save, "ok")
        scene.equal(scene.server.link.handshake.target, "/", "path")
        await describes(scene, PROFILE, scene.fingerprint)
        await rejected(scene, scene.start_reconnect, "ProfileChanged")
        await scene.change()
        await scene.apply()


@case(
    *("remote-profiles.reconnect", "remote-startup.stage-caps", "remote-retry.ends-promptly"),
    needs=RECONNECT,
    each={"apply": ProfileScene.start_apply, "reconnect": ProfileScene.start_reconnect},
)
async def every_way_in_is_a_start_up(
    scene: ProfileScene, way: Callable[[ProfileScene], Op]
) -> None:
    """It retires what was there first, fails as a connect does, and works after each ending."""
    start = partial(way, scene)
    await scene.apply()
    old, calls = scene.server.link, [await started(scene), await started(scene)]
    await begin_wait(scene, calls[0])
    scene.hold.add("initialize")
    held = await scene.reach("initialize", op := start())
    await old.socket.wait_closed("the old socket to close")
    for call in calls:
        await scene.ends(call, "closed", "cancelled", rule="remote-retry.ends-promptly")
    await ends_at_cap(scene, op, "initialize", held)
    await scene.ends(op, "timeout", rule="remote-startup.stage-caps")
    await scene.ends(await scene.turned_away(start), "auth", rule="remote-startup.category")
    await scene.connected(start())
    scene.token_file.unlink()
    await scene.fails_unsent(start(), "token-missing", rule="remote-token.fresh")
    await scene.until(lambda: not scene.open_links(), "the old socket to close")
    scene.rotate_token()
    await scene.connected(start())
    await scene.disconnect()
    await scene.connected(start())


@case("remote-profiles.fresh-generation", FIRST, needs=RECONNECT, each={"old": -1, "future": 1})
async def other_generation(scene: ProfileScene, offset: int) -> None:
    """A reconnect for another generation is rejected, and one for the current works."""
    await scene.apply()
    await scene.connected(scene.start_reconnect(), "remote-profiles.reconnect")
    for _ in range(2):  # While it is ready, and once it is down.
        for each in (offset, -scene.generation if offset < 0 else 100):
            await rejected(scene, partial(scene.start_reconnect, each), "StaleGeneration")
        await scene.lose_connection()
    await scene.turned_away(scene.start_reconnect)  # A generation counts though it failed.
    await rejected(scene, partial(scene.start_reconnect, offset), "StaleGeneration")


@case("remote-profiles.fresh-generation", needs=RECONNECT)
async def two_reconnects_at_once(scene: ProfileScene) -> None:
    """Of two that expect the same generation, one connects and the other is stale."""
    await scene.apply()
    both = [scene.start_reconnect(), scene.start_reconnect()]
    await scene.until(lambda: all(op.reply for op in both), "both to end")
    scene.equal(sorted(str(op.outcome) for op in both), ["error", "ok"], "pair of outcomes")
    scene.equal(scene.handshakes(), 2, "number of handshakes")


@case("remote-profiles.kind", FIRST, SHAPE, needs=needs("restart"))
async def restart_of_a_remote_server(scene: ProfileScene) -> None:
    """It is rejected, and the connection goes on. It is rejected once that has ended, too."""
    await scene.apply()
    await rejected(scene, lambda: scene.start("restart"), "LocalProcessRequired")
    await scene.round_trip(FIRST)
    for end in (scene.lose_connection, scene.disconnect):
        await end()
        await rejected(scene, lambda: scene.start("restart"), "LocalProcessRequired")


@case("remote-profiles.kind", FIRST, needs=LOCAL)
async def local_process(scene: ProfileScene) -> None:
    """After a switch to local, reconnect is rejected, and restart replaces the process."""
    await scene.apply()
    if scene.has(EDITOR):
        await scene.delete()
    await scene.use_local()
    await scene.until(lambda: not scene.open_links(), "the remote socket to close")
    pids = await scene.local_pids()
    await rejected(scene, scene.start_reconnect, "RemoteConnectionRequired", "ProfileUnavailable")
    await scene.ends(scene.start("restart"), "ok")
    scene.check(await scene.local_pids() != pids, "the process is the same after the restart")
    scene.check((await scene.status()).get("pid") not in pids, "the pid is the old one", STATUS)
    await scene.until(lambda: scene.effects()["process-end"] == 1, "the old process to end")
    if scene.client.offers("greet"):
        await scene.start("greet", version=scene.contract_version + 1).call
        op = scene.start("restart")
        await op.call
        scene.check(op.outcome != "ok", "it restarted after a mismatch", "remote-profiles.contract")


@case(FIRST, "remote-profiles.kind", needs=LOCAL, part=EDITOR)
async def no_fallback_to_local(scene: ProfileScene) -> None:
    """A client that has used a local server does not start it again for a remote profile."""
    await scene.use_local()
    await scene.turned_away(scene.start_apply)
    await scene.until(lambda: scene.effects()["process-end"], "the local server to end")
    with blaming("remote-profiles.kind"):
        await rejected(scene, lambda: scene.start("restart"), "LocalProcessRequired")
    await scene.apply()
    await scene.delete()
    await rejected(scene, scene.start_reconnect, "ProfileUnavailable")
    await scene.round_trip()


@case("remote-profiles.reconnect", "remote-profiles.fresh-profile", needs=RECONNECT, part=EDITOR)
async def reconnect_follows_the_applied_profile(scene: ProfileScene) -> None:
    """It uses the profile that was applied last, though that failed and another has changed."""
    await scene.apply()
    await scene.save("second", url=scene.server.url(path="/second"))
    await scene.turned_away(lambda: scene.start_apply("second"))
    await scene.change(server_root="/srv/other")
    await scene.edit()
    await scene.bustle()
    await scene.refused(scene.start_apply("fourth"), "a deleted profile was applied")
    await scene.connected(scene.start_reconnect())
    scene.equal(scene.server.link.handshake.target, "/second", "path")
