"""The reference's m1-agents behind its hooks."""

import json
from contextlib import AsyncExitStack

from wiregate_kit import Instance, Params, Unsupported
from wiregate_ref import digest
from wiregate_ref.m1.binding import Binding
from wiregate_ref.m1.server.agents import Agents
from wiregate_ref.m1.server.app import agents_app
from wiregate_ref.m1.server.jwks import RealmKeys
from wiregate_ref.m1.server.subject import Identity
from wiregate_ref.serving import serving
from wiregate_ref.transport import http_client


class ServerHooks:
    def __init__(self, instance: Instance) -> None:
        self._clock = instance.clock
        self._running = AsyncExitStack()

    async def open(self, params: Params) -> Params:
        if "url" in params:
            raise Unsupported("the reference's hooks reach only a server that they start")
        bindings = params["binding"]
        self._agents = Agents(
            self._clock, Binding(**bindings["m1"]), digest.Binding(**bindings["digest"])
        )
        client = await self._running.enter_async_context(http_client())
        app = agents_app(self._agents, RealmKeys(params["issuer"], client, self._clock))
        return {"url": f"http://127.0.0.1:{await self._running.enter_async_context(serving(app))}"}

    def session(self, params: Params) -> Params:
        who = Identity(params["tenant"], params["subject"])
        return {"session_id": self._agents.session(who).id}

    def propose(self, params: Params) -> None:
        session = self._agents.sessions[params["session_id"]]
        self._agents.propose(session, params["tool_name"], json.loads(params["args"]))

    def decide(self, params: Params) -> None:
        self._agents.decide(params["execution_id"], params["approved"])

    def rotate(self, _params: Params) -> None:
        self._agents.keyring.rotate(self._clock.now_ms())

    def outcomes(self, params: Params) -> Params:
        recorded = self._agents.executions[params["execution_id"]].outcomes
        return {"outcomes": [each.model_dump(exclude_none=True) for each in recorded]}

    async def close(self) -> None:
        await self._running.aclose()


ROLES = {"m1-server": ServerHooks}
