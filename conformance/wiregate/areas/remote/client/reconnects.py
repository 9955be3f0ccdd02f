"""Reconnecting and restarting, and what rejects them."""

from collections.abc import Callable
from functools import partial

from wiregate.areas.remote import EDITOR, needs
from wiregate.areas.remote.client.calls import begin_wait
from wiregate.areas.remote.client.changes import STALING, Change
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.profile_scene import (
    FIRST,
    KIND,
    LOCAL,
    PROFILE,
    RECONNECT,
    SHAPE,
    STATUS,
    ProfileScene,
)
from wiregate.areas.remote.client.scene import CATEGORY, PROMPTLY
from wiregate.areas.remote.client.silence import IDLE_PROBE, still_watches
from wiregate.areas.remote.client.stages import STAGE_CAPS, ends_at_cap
from wiregate.live.cases import case
from wiregate.live.scene import blaming

WORKS, FRESH = "remote-profiles.reconnect", "remote-profiles.fresh-profile"
WAYS_IN = {"apply": ProfileScene.start_apply, "reconnect": ProfileScene.start_reconnect}


@case(WORKS, IDLE_PROBE, needs=RECONNECT, each={"ready": False, "lost": True})
async def reconnect_reads_the_token_again(scene: ProfileScene, lost: bool) -> None:
    """Rotating the token, or saving the profile unchanged, is no change: the new token is sent."""
    await scene.apply()
    old = scene.server.link
    if lost:
        await scene.lose_connection()
    scene.rotate_token()
    if scene.has(EDITOR):
        await scene.edit()  # The save ends it.
    await scene.change()
    await scene.connected(scene.start_reconnect())
    await scene.until(lambda: old.socket.closed, "the old socket to close")
    await still_watches(scene)


@case(FRESH, FIRST, SHAPE, needs=RECONNECT, each=STALING, part=EDITOR)
async def stale_profile(scene: ProfileScene, change: Change, reason: str) -> None:
    """The reconnect is rejected, while connected and once that is lost. An apply recovers."""
    await scene.save("second")
    await scene.apply()
    call = await scene.started()
    await change(scene)
    await scene.bustle()
    await scene.rejected(scene.start_reconnect, reason)
    await scene.answered(call, FIRST)
    await scene.lose_connection()
    await scene.rejected(scene.start_reconnect, reason)
    await scene.apply("second", WORKS)
    await scene.connected(scene.start_reconnect(), WORKS)


@case(FRESH, needs=RECONNECT, part=EDITOR)
async def save_during_an_apply(scene: ProfileScene) -> None:
    """The attempt keeps the snapshot that it began with, which the save then makes stale."""
    stage = "token" if "token-read" in scene.hooks else "handshake"
    for start in (scene.start_apply, scene.start_reconnect):
        op, held = await scene.held_at(stage, start)
        save = scene.start_save(replaces=PROFILE, url=scene.server.url(path="/other"))
        await scene.settle()
        await scene.completes(op, held)
        await scene.ends(save, "ok")
        scene.equal(scene.server.link.handshake.target, "/", "path")
        await scene.describes(PROFILE, scene.fingerprint)
        await scene.rejected(scene.start_reconnect, "ProfileChanged")
        await scene.change()
        await scene.apply()


@case(WORKS, STAGE_CAPS, PROMPTLY, needs=RECONNECT, each=WAYS_IN)
async def every_way_in_is_a_start_up(scene: ProfileScene, way: Callable[..., Op]) -> None:
    """It retires what was there first, fails as a connect does, and works after each ending."""
    start = partial(way, scene)
    await scene.apply()
    old, calls = scene.server.link, [await scene.started(), await scene.started()]
    await begin_wait(scene, calls[0])
    op, held = await scene.held_at("initialize", start)
    await old.socket.wait_closed("the old socket to close")
    for call in calls:
        await scene.ends(call, "closed", "cancelled", rule=PROMPTLY)
    await ends_at_cap(scene, op, "initialize", held)
    await scene.ends(op, "timeout", rule=STAGE_CAPS)
    await scene.ends(await scene.turned_away(start), "auth", rule=CATEGORY)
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
    await scene.connected(scene.start_reconnect(), WORKS)
    for _ in range(2):  # While it is ready, and once it is down.
        for each in (offset, -scene.generation if offset < 0 else 100):
            await scene.rejected(partial(scene.start_reconnect, each), "StaleGeneration")
        await scene.lose_connection()
    await scene.turned_away(scene.start_reconnect)  # A generation counts though it failed.
    await scene.rejected(partial(scene.start_reconnect, offset), "StaleGeneration")


@case("remote-profiles.fresh-generation", needs=RECONNECT)
async def two_reconnects_at_once(scene: ProfileScene) -> None:
    """Of two that expect the same generation, one connects and the other is stale."""
    await scene.apply()
    both = [scene.start_reconnect(), scene.start_reconnect()]
    await scene.all_end(both)
    scene.equal(sorted(str(op.outcome) for op in both), ["error", "ok"], "pair of outcomes")
    scene.equal(scene.handshakes(), 2, "number of handshakes")


@case(KIND, FIRST, SHAPE, needs=needs("restart"))
async def restart_of_a_remote_server(scene: ProfileScene) -> None:
    """It is rejected, and the connection goes on. It is rejected once that has ended, too."""
    await scene.apply()
    await scene.rejected(scene.start_restart, "LocalProcessRequired")
    await scene.round_trip(FIRST)
    for end in (scene.lose_connection, scene.disconnect):
        await end()
        await scene.rejected(scene.start_restart, "LocalProcessRequired")


@case(KIND, FIRST, needs=LOCAL)
async def local_process(scene: ProfileScene) -> None:
    """After a switch to local, reconnect is rejected, and restart replaces the process."""
    await scene.apply()
    if scene.has(EDITOR):
        await scene.delete()
    await scene.use_local()
    await scene.until(lambda: not scene.open_links(), "the remote socket to close")
    pids = await scene.local_pids()
    await scene.rejected(scene.start_reconnect, "RemoteConnectionRequired", "ProfileUnavailable")
    await scene.ends(scene.start_restart(), "ok")
    scene.check(await scene.local_pids() != pids, "the process is the same after the restart")
    scene.check((await scene.status()).get("pid") not in pids, "the pid is the old one", STATUS)
    await scene.until(lambda: scene.effects()["process-end"] == 1, "the old process to end")
    if scene.client.offers("greet"):
        await scene.start("greet", version=scene.contract_version + 1).call
        await (op := scene.start_restart()).call
        scene.check(op.outcome != "ok", "it restarted after a mismatch", "remote-profiles.contract")


@case(FIRST, KIND, needs=LOCAL, part=EDITOR)
async def no_fallback_to_local(scene: ProfileScene) -> None:
    """A client that has used a local server does not start it again for a remote profile."""
    await scene.use_local()
    await scene.turned_away(scene.start_apply)
    await scene.until(lambda: scene.effects()["process-end"], "the local server to end")
    with blaming(KIND):
        await scene.rejected(scene.start_restart, "LocalProcessRequired")
    await scene.apply()
    await scene.delete()
    await scene.rejected(scene.start_reconnect, "ProfileUnavailable")
    await scene.round_trip()


@case(WORKS, FRESH, needs=RECONNECT, part=EDITOR)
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
