"""The stage for a client with saved profiles."""

import json
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wiregate.areas.remote import EDITOR, needs
from wiregate.areas.remote.client.ops import Op
from wiregate.areas.remote.client.route_scene import RouteScene
from wiregate.engine.errors import AdapterError
from wiregate.engine.link import JsonObject

PROFILE = "work"
LOCAL_SERVER = Path(__file__).with_name("local_server.py")
OPERATION_REJECTED = -32051
RECONNECT, LOCAL = needs("reconnect"), needs("local", "reconnect", "restart")
STATUS, KIND = "remote-profiles.status", "remote-profiles.kind"
FIRST, SHAPE = "remote-profiles.rejected-first", "remote-profiles.rejection-shape"


class ProfileScene(RouteScene):
    """The profile `work` is saved, and not applied.

    Where the editor is declared absent, the runner keeps the profiles and hands them to the worker.
    """

    async def setup(self) -> None:
        await super().setup()
        self.local_root = self.folder / "repo"
        self.local_root.mkdir()
        self.processes = self.new_peer("local-server")
        self.profiles: dict[str, JsonObject] = {}
        await self.first_save()

    async def first_save(self) -> None:
        self.fingerprint = await self.save()

    def start_save(self, name: str = PROFILE, **changes: Any) -> Op:
        return self.start("save", name=name, **{"enabled": True} | self.target(**changes))

    async def save(self, name: str = PROFILE, **changes: Any) -> str:
        """A new profile. Returns its fingerprint."""
        self.profiles.pop(changes.get("replaces", name), None)
        self.profiles[name] = self.target(**{k: v for k, v in changes.items() if k != "replaces"})
        if not self.has(EDITOR):
            return ""
        no_file = not Path(self.profiles[name]["token_file"]).exists()
        rule = f"remote-profiles.save-{'reads-nothing' if no_file else 'validates'}"
        saved = await self.ends(self.start_save(name, **changes), "ok", rule=rule)
        return str(saved["fingerprint"])

    async def change(self, name: str = PROFILE, **changes: Any) -> str:
        """Save `work` again: as it first was, but for these changes."""
        return await self.save(name, replaces=PROFILE, **changes)

    async def edit(self, unsaved: bool = True) -> None:
        await self.client.call("edit", name=PROFILE, unsaved=unsaved)

    async def delete(self, name: str = PROFILE) -> None:
        del self.profiles[name]
        await self.client.call("delete", name=name)

    async def bustle(self) -> None:
        """All that can be done to other profiles."""
        await self.save("third")
        for unsaved in (True, False):
            await self.client.call("edit", name="third", unsaved=unsaved)
        await self.save("fourth", replaces="third")
        if self.client.offers("select"):
            await self.client.call("select", name="fourth")
        await self.delete("fourth")

    async def apply(self, name: str = PROFILE, rule: str | None = None) -> None:
        await self.connected(self.start_apply(name), rule)

    def start_apply(self, name: str = PROFILE) -> Op:
        if self.has(EDITOR):
            return self.start("apply", self.profiles.get(name, {}).get("url", ""), name=name)
        return self.start_connect(name=name, **self.profiles[name])

    @property
    def contract_version(self) -> int:
        if "contract_version" not in self.client.opened:
            raise AdapterError("an adapter with `greet` must give contract_version from `open`")
        return int(self.client.opened["contract_version"])

    def start_reconnect(self, offset: int = 0) -> Op:
        return self.start("reconnect", generation=self.generation + offset)

    def start_restart(self) -> Op:
        return self.start("restart")

    def attach(self, path: Path | str) -> Op:
        """A file that is made for this, below the scene's folder."""
        (file := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        return self.start("attach", path=str(file))

    async def start_local(self) -> Op:
        if not self.processes.port:
            await self.processes.listen()
        # On Windows, a virtual environment's launcher would stand between the client and it.
        python = getattr(sys, "_base_executable", sys.executable)
        command = [python, "-I", "-S", str(LOCAL_SERVER), str(self.processes.port)]
        return self.start("local", command=command)

    async def use_local(self) -> None:
        await self.ends(await self.start_local(), "ok")
        await self.expect_state("ready")

    async def local_pids(self) -> list[int]:
        """From the local server itself, so it is also a barrier."""
        result = (await self.ends(self.call("model/list"), "result"))["result"]
        return list(result.get("pids", ())) if isinstance(result, dict) else []

    def token_reads(self) -> int:
        """With no hook, only a handshake shows one."""
        return self.count("token-read") if "token-read" in self.hooks else self.handshakes()

    def effects(self) -> Counter[str]:
        effects = Counter(dial=self.count("dial") + self.handshakes())
        effects["token-read"] = self.token_reads()
        effects["hang-up"] = sum(link.hung_up for server in self.servers for link in server.links)
        effects["process-start"] = len(self.processes.connections)
        effects["process-end"] = sum(wire.closed for wire in self.processes.connections)
        return effects

    async def expect_untouched(self, before: Counter[str], rule: str | None = None) -> None:
        await self.give_time()
        self.equal(dict(self.effects() - before), {}, "list of effects", rule)

    def reason_of(self, error: JsonObject) -> str:
        self.equal(error.get("code"), OPERATION_REJECTED, "code of the rejection", SHAPE)
        self.check(isinstance(error.get("data"), str), "the data is not a bare reason", SHAPE)
        private = (self.folder.name, "/srv/repo", f":{self.server.peer.port}")
        told = any(text in json.dumps(error) for text in private)
        self.check(not told, "the rejection holds a path or the endpoint", SHAPE)
        return str(error["data"])

    async def rejected(self, start: Callable[[], Op], *reasons: str) -> None:
        """The op is rejected for one of these reasons, and has no effect at all."""
        effects, status = self.effects(), await self.status()
        reason = self.reason_of((await self.ends(start(), "error"))["error"])
        self.check(reason in reasons, f"the reason is {reason}, not {' or '.join(reasons)}")
        await self.expect_untouched(effects, FIRST)
        self.equal(await self.status(), status, "status after the rejection", FIRST)

    async def describes(self, name: str, fingerprint: str) -> None:
        for status in (await self.status(), self.published[-1]):
            shown = [status.get(member) for member in ("kind", "name", "fingerprint")]
            self.equal(shown, ["remote", name, fingerprint], f"{status['state']} target", STATUS)
