"""Generated schedules of settings changes, reconnects and restarts."""

from collections import Counter
from functools import partial

from wiregate.areas.remote import EDITOR, needs
from wiregate.areas.remote.client import profiles, reconnects, targets
from wiregate.areas.remote.client.changes import EDITS, REMOVALS
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.pasts import varied
from wiregate.areas.remote.client.profile_scene import LOCAL, PROFILE, ProfileScene
from wiregate.areas.remote.client.scripted import Sent
from wiregate.live.observing import Actions, Observer, observed
from wiregate.live.scenarios import Outcome

NEEDS = (*LOCAL, *needs("attach", "greet"))


@observed("remote-profiles", "settings-and-reconnects", needs=NEEDS, examples=4, part=EDITOR)
class ProfileObserver(Observer[ProfileScene]):
    """Edits, saves, rotations, reconnects, restarts and switches to local in any order."""

    async def setup(self) -> None:
        self.scene.server.on_request = Sent.answer

    def actions(self) -> Actions:
        scene, run = self.scene, self._run
        return {
            "apply": lambda: run(scene.start_apply()),
            "reconnect": lambda: run(scene.start_reconnect()),
            "reconnect-old": lambda: run(scene.start_reconnect(-1)),
            "reconnect-future": lambda: run(scene.start_reconnect(1)),
            "restart": lambda: run(scene.start_restart()),
            "use-local": scene.use_local,
            **{f"change-{name}": partial(change, scene) for name, change in EDITS.items()},
            "disable": partial(REMOVALS["disabled"], scene),
            "rename": partial(REMOVALS["renamed"], scene),
            "delete": scene.delete,
            "save-invalid": partial(profiles.refuses_each_fault, scene, PROFILE, name="second"),
            "edit": scene.edit,
            "discard": partial(scene.edit, False),
            "connect-without-roots": lambda: run(scene.start_connect(server_root="")),
            "attach-outside": lambda: run(scene.attach("repo-old/a.png")),
            "greet-older": partial(self._greet, -1),
            "greet-newer": partial(self._greet, 1),
            "drop": scene.lose_connection,
        }

    def tally(self) -> Counter[str]:
        return self.scene.effects()

    def news(self) -> Outcome:
        return frozenset(name.partition(" x")[0] for name in super().news())

    async def _run(self, op: Op) -> None:
        scene, before = self.scene, self.scene.handshakes()
        reply = await scene.until(lambda: op.reply, f"{op.name} to end")
        if reply.ok is None or "error" in reply.ok:
            return self.noted.add(scene.reason_of(reply.ok["error"]) if reply.ok else "refused")
        await scene.expect_state("ready")
        scene.mark_ready(op.url, op.earlier_tokens)
        if scene.handshakes() > before:
            await scene.describes(PROFILE, scene.fingerprint)
        return None

    async def restore(self) -> None:
        """The one profile is saved as it first was, under whatever name it has now, if any."""
        await self.scene.save(**dict(zip(["replaces"], self.scene.profiles, strict=False)))

    async def rotate(self) -> None:
        self.scene.rotate_token()
        await self.scene.pass_time(10_000, 1)

    async def _greet(self, offset: int) -> None:
        op = self.scene.start("greet", version=self.scene.contract_version + offset)
        self.noted.add("refused" if (await op.call).ok is None else "accepted")


async def _used(scene: ProfileScene) -> None:
    """An apply has failed, and profiles with tempting names have been saved, edited and deleted."""
    await scene.turned_away(scene.start_apply)
    for name in ("constructor", f"{PROFILE}2", "__proto__") if scene.has(EDITOR) else ():
        await scene.save(name, server_root="/srv/other")
        await scene.client.call("edit", name=name, unsaved=True)
    if scene.has(EDITOR):
        await scene.delete("constructor")


USED = varied(profiles, targets, reconnects, examples=3, pasts={"other-profiles": _used})
