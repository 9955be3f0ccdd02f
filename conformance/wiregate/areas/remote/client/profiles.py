"""Profiles: saving, applying, reconnecting and restarting."""

from collections.abc import Callable
from typing import Any

from wiregate.areas.remote import needs
from wiregate.areas.remote.client.changes import EDITS, INVALID, REMOVALS, Change
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.profile_scene import PROFILE, Desk
from wiregate.areas.remote.client.scene import DOWN
from wiregate.live.cases import case

RECONNECT, LOCAL = needs("reconnect"), needs("local", "reconnect", "restart")
FIRST, SHAPE = "remote-profiles.rejected-first", "remote-profiles.rejection-shape"


async def rejected(desk: Desk, start: Callable[[], Op], *reasons: str) -> None:
    """The op is rejected for one of these reasons, and has no effect at all."""
    effects, status = desk.effects(), await desk.status()
    op = start()
    reply = await desk.expect(lambda: op.reply, "a rejection")
    desk.check(op.outcome == "error", f"it was not rejected with -32051 ({op.outcome})")
    reason = desk.reason_of((reply.ok or {})["error"])
    desk.check(reason in reasons, f"the reason is {reason}, not {' or '.join(reasons)}")
    await desk.expect_untouched(effects, FIRST)
    desk.equal(await desk.status(), status, "status after the rejection", FIRST)


@case("remote-profiles.save-validates", each=INVALID)
async def invalid_profile(desk: Desk, fault: dict[str, Any]) -> None:
    """It is not saved, and the same profile without the fault is."""
    await desk.refused(desk.start_save(**{"name": "second"} | fault), "it was saved")
    await desk.save("second")


@case("remote-profiles.save-validates")
async def refused_save_changes_nothing(desk: Desk) -> None:
    """After a bad edit and a rename to a taken name, the profile is as it was."""
    await desk.save("second", server_root="/srv/second")
    await desk.refused(desk.start_save(replaces=PROFILE, server_root=""), "it was saved")
    await desk.refused(desk.start_save("second", replaces=PROFILE), "it took another's name")
    await desk.apply()
    desk.equal((await desk.status()).get("fingerprint"), desk.fingerprint, "fingerprint")


@case("remote-profiles.save-validates")
async def disabled_profile_needs_no_token_path(desk: Desk) -> None:
    """A profile that is not enabled can be saved without one."""
    await desk.save("second", token_file="", enabled=False)


@case("remote-profiles.save-reads-nothing")
async def save_opens_no_file(desk: Desk) -> None:
    """A profile with no token file yet is saved, and only applying one reads a token."""
    await desk.save("second", token_file=str(desk.folder / "not-yet"))
    desk.equal(dict(+desk.effects()), {}, "list of effects")
    await desk.apply()
    desk.check(desk.count("token-read"), "the hook saw no token read when it connected")


@case("remote-profiles.fingerprint")
async def fingerprint_spans_the_metadata(desk: Desk) -> None:
    """Each field changes it, as does moving text from one field to the next; the token does not."""
    seen = {desk.fingerprint: "the original"}
    moved: dict[str, Change] = {
        "a boundary": lambda d: d.change(local_root=str(d.folder / "repo/srv"), server_root="/repo")
    }
    for what, change in (EDITS | moved | {"enabled": REMOVALS["disabled"]}).items():
        same_as = seen.setdefault(str(await change(desk)), what)
        desk.check(same_as == what, f"changing {what} gives the fingerprint of {same_as}")
    desk.rotate_token()
    desk.equal(await desk.change(), desk.fingerprint, "fingerprint, with only the token changed")
    desk.check(await desk.change("renamed") not in seen, "the name does not change it")


@case("remote-profiles.live-untouched", each={"saved": EDITS["url"]} | REMOVALS)
async def change_spares_the_connection(desk: Desk, change: Change) -> None:
    """The socket stays open, and the status still describes what was applied."""
    await desk.apply()
    effects, status = desk.effects(), await desk.status()
    await change(desk)
    await desk.expect_untouched(effects)
    desk.equal(await desk.status(), status, "status")
    await desk.round_trip()


@case("remote-profiles.roots-required", each={"local": "local_root", "server": "server_root"})
async def connect_without_a_root(desk: Desk, root: str) -> None:
    """The connect is refused before anything else happens, and works with both roots."""
    effects = desk.effects()
    await desk.fails_unsent(desk.start_connect(**{root: ""}), "roots", "endpoint")
    await desk.expect_untouched(effects)
    await desk.connect()


@case(
    "remote-profiles.attachment-inside-root",
    needs=needs("attach"),
    each={"beside": "a.png", "dot-dot": "repo/../a.png", "same-prefix": "repo-old/a.png"},
)
async def attachment_outside_the_root(desk: Desk, outside: str) -> None:
    """No turn is started for it, and one is for a file inside the root."""
    for name in (outside, "repo/a.png"):
        (desk.folder / name).parent.mkdir(exist_ok=True)
        (desk.folder / name).touch()
    await desk.apply()
    desk.server.on_request = lambda sent: sent.answer()
    await desk.refused(desk.start("attach", path=str(desk.folder / outside)), "it was attached")
    await desk.ends(desk.start("attach", path=str(desk.folder / "repo/a.png")), "ok")
    turns = [sent for sent in desk.server.sent if sent.method == "turn/start"]
    desk.equal(len(turns), 1, "number of turns")


@case(
    "remote-profiles.apply-saved", each={name: REMOVALS[name] for name in ("disabled", "deleted")}
)
async def unavailable_profile_is_not_applied(desk: Desk, remove: Change) -> None:
    """It is refused with no effect, and another profile can be applied."""
    await desk.save("second")
    await remove(desk)
    effects = desk.effects()
    await desk.fails_unsent(desk.start("apply", name=PROFILE), "profile-unavailable")
    await desk.expect_untouched(effects)
    await desk.apply("second")


@case("remote-profiles.status")
async def status_names_the_target(desk: Desk) -> None:
    """Connecting, ready and down, it gives the profile's name and fingerprint, and no pid."""

    async def describes(name: str, fingerprint: str) -> None:
        status = await desk.status()
        shown = [status.get(member) for member in ("kind", "name", "fingerprint", "pid")]
        desk.equal(shown, ["remote", name, fingerprint, None], f"target while {status['state']}")

    await desk.apply()
    await describes(PROFILE, desk.fingerprint)
    second = await desk.save("second")
    desk.hold.add("handshake")
    op = desk.start("apply", name="second")
    handshake = await desk.reach("handshake", op)
    await describes("second", second)
    handshake.respond(401)
    await desk.expect_state(*DOWN)
    await describes("second", second)


@case("remote-profiles.status", needs=LOCAL)
async def pid_is_only_for_an_owned_process(desk: Desk) -> None:
    """The status gives the local server's pid, and none after a switch to a remote one."""
    await desk.use_local()
    status = await desk.status()
    desk.equal(status.get("kind"), "local", "kind")
    desk.check(status.get("pid") in await desk.local_pids(), "the pid is not the local server's")
    await desk.apply()
    desk.equal((await desk.status()).get("pid"), None, "pid of a remote server")


@case("remote-profiles.contract", needs=needs("greet"), each={"older": -1, "newer": 1})
async def other_contract_version(desk: Desk, offset: int) -> None:
    """Its own version is accepted. Another is refused, and then nothing connects."""
    version = desk.contract_version
    await desk.ends(desk.start("greet", version=version), "ok")
    await desk.refused(desk.start("greet", version=version + offset), "it was accepted")
    effects = desk.effects()
    await desk.refused(desk.start("apply", name=PROFILE), "it connected after the mismatch")
    await desk.expect_untouched(effects)


@case("remote-profiles.reconnect", needs=RECONNECT, each={"ready": False, "lost": True})
async def reconnect_reads_the_token_again(desk: Desk, lost: bool) -> None:
    """Rotating the token, or saving the profile unchanged, is no change: the new token is sent."""
    await desk.apply()
    old, generation = desk.server.link, desk.generation
    if lost:
        old.end("drop")
        await desk.expect_state(*DOWN)
    desk.rotate_token()
    await desk.change()
    await desk.connected(desk.start_reconnect())
    desk.check(desk.server.link.handshake.bearer == desk.token, "it did not send the new token")
    await desk.expect(lambda: old.socket.closed, "the old socket to close")
    desk.check(desk.generation > generation, "the generation did not rise")


@case(
    *("remote-profiles.fresh-profile", FIRST, SHAPE),
    needs=RECONNECT,
    each={name: (change, "ProfileChanged") for name, change in EDITS.items()}
    | {name: (change, "ProfileUnavailable") for name, change in REMOVALS.items()}
    | {"unsaved": (Desk.edit, "ProfileChanged")},
)
async def stale_profile(desk: Desk, stale: tuple[Change, str]) -> None:
    """The reconnect is rejected, the connection goes on, and an explicit apply recovers."""
    await desk.save("second")
    await desk.apply()
    await stale[0](desk)
    await rejected(desk, desk.start_reconnect, stale[1])
    await desk.round_trip(FIRST)
    await desk.apply("second", "remote-profiles.reconnect")
    await desk.connected(desk.start_reconnect(), "remote-profiles.reconnect")


@case("remote-profiles.fresh-profile", needs=RECONNECT)
async def save_during_an_apply(desk: Desk) -> None:
    """The attempt keeps the snapshot that it began with, which the save then makes stale."""
    desk.hold.add("token")
    op = desk.start("apply", name=PROFILE)
    token_read = await desk.reach("token", op)
    save = desk.start_save(replaces=PROFILE, url=desk.server.url(path="/other"))
    await desk.settle()
    desk.proceed(token_read)
    await desk.connected(op)
    await desk.ends(save, "ok")
    desk.equal(desk.server.link.handshake.target, "/", "path")
    await rejected(desk, desk.start_reconnect, "ProfileChanged")


@case("remote-profiles.fresh-generation", FIRST, needs=RECONNECT, each={"old": -1, "future": 1})
async def other_generation(desk: Desk, offset: int) -> None:
    """A reconnect for another generation is rejected, and one for the current works."""
    await desk.apply()
    await desk.connected(desk.start_reconnect(), "remote-profiles.reconnect")
    await rejected(desk, lambda: desk.start_reconnect(offset), "StaleGeneration")


@case("remote-profiles.fresh-generation", needs=RECONNECT)
async def two_reconnects_at_once(desk: Desk) -> None:
    """Of two that expect the same generation, one connects and the other is stale."""
    await desk.apply()
    both = [desk.start_reconnect(), desk.start_reconnect()]
    await desk.expect(lambda: all(op.reply for op in both), "both to end")
    desk.equal(sorted(str(op.outcome) for op in both), ["error", "ok"], "pair of outcomes")
    desk.equal(desk.handshakes(), 2, "number of handshakes")


@case("remote-profiles.kind", FIRST, SHAPE, needs=needs("restart"))
async def restart_of_a_remote_server(desk: Desk) -> None:
    """It is rejected, and the connection goes on."""
    await desk.apply()
    await rejected(desk, lambda: desk.start("restart"), "LocalProcessRequired")
    await desk.round_trip(FIRST)


@case("remote-profiles.kind", FIRST, needs=LOCAL)
async def local_process(desk: Desk) -> None:
    """After a switch to local, reconnect is rejected, and restart replaces the process."""
    await desk.apply()
    await desk.delete()
    await desk.use_local()
    await desk.expect(lambda: not desk.open_links(), "the remote socket to close")
    pids = await desk.local_pids()
    await rejected(desk, desk.start_reconnect, "RemoteConnectionRequired", "ProfileUnavailable")
    await desk.ends(desk.start("restart"), "ok")
    desk.check(await desk.local_pids() != pids, "the process is the same after the restart")
    await desk.expect(lambda: desk.effects()["process-end"] == 1, "the old process to end")


@case(FIRST, needs=LOCAL)
async def no_fallback_to_local(desk: Desk) -> None:
    """A client that has used a local server does not start it again for a deleted profile."""
    await desk.use_local()
    await desk.apply()
    await desk.expect(lambda: desk.effects()["process-end"], "the local server to end")
    await desk.delete()
    await rejected(desk, desk.start_reconnect, "ProfileUnavailable")
    await desk.round_trip()
