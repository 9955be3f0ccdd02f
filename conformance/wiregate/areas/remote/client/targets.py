"""What a client connects to, and what its status says of that."""

from wiregate.areas.remote import EDITOR, needs
from wiregate.areas.remote.client.changes import REMOVALS
from wiregate.areas.remote.client.monitors import NO_RECONNECT
from wiregate.areas.remote.client.profile_scene import KIND, LOCAL, PROFILE, STATUS, ProfileScene
from wiregate.areas.remote.client.scene import DOWN, PROMPTLY
from wiregate.areas.remote.client.scripted import Sent
from wiregate.areas.remote.client.silence import IDLE_PROBE, still_watches
from wiregate.live.cases import case
from wiregate.live.scene import blaming

INSIDE_ROOT = "remote-profiles.attachment-inside-root"
OUTSIDE = {"beside": "a.png", "dot-dot": "repo/../a.png", "same-prefix": "repo-old/a.png"}
OUTSIDE["deep-dot-dot"] = "repo/sub/../../a.png"


@case("remote-profiles.roots-required", each={"local": "local_root", "server": "server_root"})
async def connect_without_a_root(scene: ProfileScene, root: str) -> None:
    """The connect is refused before anything else happens, and works with both roots."""
    effects = scene.effects()
    await scene.fails_unsent(scene.start_connect(**{root: ""}), "roots", "endpoint")
    await scene.expect_untouched(effects)
    await scene.connect()


@case(INSIDE_ROOT, needs=needs("attach"), each=OUTSIDE)
async def attachment_outside_the_root(scene: ProfileScene, outside: str) -> None:
    """No turn is started for it, and one is for a file inside the root."""
    (scene.folder / "repo/sub").mkdir()
    await scene.apply()
    await scene.change(local_root=str(scene.folder))  # Saved, and not applied.
    scene.server.on_request = Sent.answer
    await scene.refused(scene.attach(outside), "it was attached")
    await scene.ends(scene.attach("repo/a.png"), "ok")
    turns = [sent for sent in scene.server.sent if sent.method == "turn/start"]
    scene.equal(len(turns), 1, "number of turns")


@case(INSIDE_ROOT, needs=needs("attach"))
async def root_follows_the_applied_profile(scene: ProfileScene) -> None:
    """Nothing but the root that was applied last decides, however a path resembles it."""
    scene.server.on_request = Sent.answer
    first, second = scene.folder / "repo", scene.folder / "second"
    within = scene.folder.joinpath("copy", *second.parts[1:])
    inside = [second / name for name in ("a.png", "..a.png", "sub/b..c.png")]
    second.mkdir()
    twin = scene.folder / "SECOND"  # Unless this file system ignores case.
    outside = [first / "a.png", within / "a.png", *([] if twin.exists() else [twin / "b.png"])]
    await scene.apply()
    await scene.ends(scene.attach(outside[0]), "ok")
    await scene.save("second", local_root=str(second), server_root=first.as_posix())
    await scene.apply("second")
    if scene.has(EDITOR):
        await scene.delete("second")
    for path in inside:
        await scene.ends(scene.attach(path), "ok")
    sent = len(scene.server.sent)
    for path in outside:
        await scene.refused(scene.attach(path), f"{path} was attached")
    await scene.give_time()
    scene.equal(len(scene.server.sent), sent, "number of requests")


@case("remote-profiles.apply-saved", each=("disabled", "deleted"), part=EDITOR)
async def unavailable_profile_is_not_applied(scene: ProfileScene, how: str) -> None:
    """It is refused with no effect, and another profile can be applied."""
    await scene.save("second")
    await scene.apply()
    await REMOVALS[how](scene)
    for _ in range(2):  # While it is the active one, and while another is.
        effects = scene.effects()
        await scene.fails_unsent(scene.start_apply(), "profile-unavailable")
        await scene.expect_untouched(effects)
        await scene.apply("second")


@case(STATUS, part=EDITOR)
async def status_names_the_target(scene: ProfileScene) -> None:
    """Connecting, ready and down, it gives the profile's name and fingerprint, and no pid."""
    await scene.apply()
    await scene.describes(PROFILE, scene.fingerprint)
    second = await scene.save("second")
    _, handshake = await scene.held_at("handshake", lambda: scene.start_apply("second"))
    await scene.describes("second", second)
    handshake.respond(401)
    await scene.expect_state(*DOWN)
    await scene.describes("second", second)
    third = await scene.save("third", token_file=str(scene.folder / "missing"))
    await scene.refused(scene.start_apply("third"), "it connected with no token")
    await scene.describes("third", third)
    await scene.apply()
    await scene.disconnect()
    await scene.describes(PROFILE, scene.fingerprint)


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
    await scene.apply()
    scene.equal((await scene.status()).get("pid"), None, "pid of a remote server")
    await still_watches(scene)  # What does not hold for a local server holds again.


async def _has_no_process(scene: ProfileScene) -> None:
    """None is left, none is started by itself, and the status gives no pid."""
    await scene.expect_state(*DOWN)
    await scene.until(lambda: all(wire.closed for wire in scene.processes.connections), "its end")
    await scene.pass_time(10_000, 200)
    status = await scene.settled(scene.status, lambda status: status.get("pid") is None)
    scene.equal((status.get("kind"), status.get("pid")), ("local", None), "kind and pid")
    scene.check(status["state"] in DOWN, "it started again by itself", NO_RECONNECT)


@case(STATUS, KIND, NO_RECONNECT, needs=LOCAL)
async def local_server_ends(scene: ProfileScene) -> None:
    """It exits by itself, is restarted, and is ended by a disconnect. The target stays local."""
    await scene.apply()
    await scene.use_local()
    await scene.ends(scene.call("wiregate/exit"), "closed", rule=PROMPTLY)
    await _has_no_process(scene)
    with blaming(KIND):
        await scene.rejected(scene.start_reconnect, "RemoteConnectionRequired")
        await scene.ends(scene.start_restart(), "ok")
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
