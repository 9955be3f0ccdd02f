"""What the profile cases expect of a rejection and of the status."""

from collections.abc import Callable

from wiregate.areas.remote import needs
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.profile_scene import ProfileScene

RECONNECT, LOCAL = needs("reconnect"), needs("local", "reconnect", "restart")
IDLE_PROBE = "remote-watchdog.idle-probe"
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
