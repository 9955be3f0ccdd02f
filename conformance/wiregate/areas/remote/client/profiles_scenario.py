"""Generated schedules of settings changes, reconnects and restarts."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from wiregate.areas.remote import EDITOR, needs
from wiregate.areas.remote.client import profiles, reconnects, targets
from wiregate.areas.remote.client.changes import EDITS, INVALID, REMOVALS
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.profile_scene import PROFILE, ProfileScene
from wiregate.areas.remote.client.scripted import Sent
from wiregate.areas.remote.client.varied import cases_in, varied
from wiregate.live.observing import Observer
from wiregate.live.scenarios import Driver, Outcome, scenario


class ProfileObserver(Observer[ProfileScene]):
    def __init__(self, scene: ProfileScene) -> None:
        self._outcomes: Counter[str] = Counter()
        self._name: str | None = PROFILE  # What the profile is saved as now.
        super().__init__(scene)

    def actions(self) -> dict[str, Callable[[], object]]:
        scene, run = self.scene, self._run
        return {
            "apply": lambda: run(scene.start("apply", name=PROFILE)),
            "reconnect": lambda: run(scene.start_reconnect()),
            "reconnect-old": lambda: run(scene.start_reconnect(-1)),
            "reconnect-future": lambda: run(scene.start_reconnect(1)),
            "restart": lambda: run(scene.start("restart")),
            "use-local": scene.use_local,
            **{f"change-{name}": partial(change, scene) for name, change in EDITS.items()},
            "disable": partial(REMOVALS["disabled"], scene),
            "rename": partial(self._remove, "renamed", "renamed"),
            "delete": partial(self._remove, "deleted", None),
            "restore": self._restore,
            "save-invalid": self._save_invalid,
            "edit": scene.edit,
            "discard": partial(scene.edit, False),
            "rotate": self._rotate,
            "connect-without-roots": lambda: run(scene.start_connect(server_root="")),
            "attach-outside": self._attach_outside,
            "greet-older": partial(self._greet, -1),
            "greet-newer": partial(self._greet, 1),
            "drop": scene.lose_connection,
        }

    def tally(self) -> Counter[str]:
        return self.scene.effects() + self._outcomes

    def news(self) -> Outcome:
        return frozenset(name.partition(" x")[0] for name in super().news())

    async def _run(self, op: Op) -> None:
        scene, before = self.scene, self.scene.handshakes()
        reply = await scene.until(lambda: op.reply, f"{op.name} to end")
        if reply.ok is None or "error" in reply.ok:
            self._outcomes[scene.reason_of(reply.ok["error"]) if reply.ok else "refused"] += 1
            return
        await scene.expect_state("ready")
        scene.mark_ready()
        if scene.handshakes() > before:
            self._outcomes["old token"] += scene.server.link.handshake.bearer != scene.token
            status = scene.published[-1]
            shown = [status.get(member) for member in ("kind", "name", "fingerprint", "pid")]
            self._outcomes["wrong status"] += shown != ["remote", PROFILE, scene.fingerprint, None]

    async def _remove(self, how: str, name: str | None) -> None:
        await REMOVALS[how](self.scene)
        self._name = name

    async def _restore(self) -> None:
        await self.scene.save(**({"replaces": self._name} if self._name else {}))
        self._name = PROFILE

    async def _save_invalid(self) -> None:
        for name, fault in INVALID.items():
            if name == "blank-name":  # It breaks a milder rule than this step's.
                continue
            op = self.scene.start_save(**{"name": "second"} | fault)
            await op.call
            self._outcomes[f"saved with {name}"] += op.outcome == "ok"

    async def _rotate(self) -> None:
        self.scene.rotate_token()
        await self.scene.pass_time(10_000, 1)

    async def _attach_outside(self) -> None:
        path = self.scene.folder / "repo-old" / "a.png"
        path.parent.mkdir(exist_ok=True)
        path.touch()
        await self._run(self.scene.start("attach", path=str(path)))

    async def _greet(self, offset: int) -> None:
        op = self.scene.start("greet", version=self.scene.contract_version + offset)
        self._outcomes["accepted" if (await op.call).ok is not None else "refused"] += 1


@scenario(
    "remote-profiles",
    needs=needs("local", "reconnect", "restart", "attach", "greet"),
    examples=4,
    part=EDITOR,
)
async def settings_and_reconnects(scene: ProfileScene) -> Driver:
    """Edits, saves, rotations, reconnects, restarts and switches to local in any order."""
    scene.server.on_request = Sent.answer
    return ProfileObserver(scene).step


async def _used(scene: ProfileScene) -> None:
    """An apply has failed, and profiles with tempting names have been saved, edited and deleted."""
    await scene.turned_away(scene.start_apply)
    for name in ("constructor", f"{PROFILE}2", "__proto__") if scene.has(EDITOR) else ():
        await scene.save(name, server_root="/srv/other")
        await scene.client.call("edit", name=name, unsaved=True)
    if scene.has(EDITOR):
        await scene.delete("constructor")


USED = varied(cases_in(profiles, targets, reconnects), examples=3, pasts={"other-profiles": _used})
