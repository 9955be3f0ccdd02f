"""The reference, under the names that the guide's adapters give to a reader's own code."""

import asyncio
import json
import secrets
from contextlib import AsyncExitStack

from wiregate_ref.pairing import client, origins, relay
from wiregate_ref.pairing.binding import Binding
from wiregate_ref.pairing.ledger import Terms
from wiregate_ref.pairing.switchboard import Party
from wiregate_ref.refusal import Refusal
from wiregate_ref.serving import serving

ClientError = RelayError = Refusal
check_link, relay_origin = origins.check_link, origins.relay_origin


class Relay:
    @classmethod
    async def listen(cls, host, port, clock):
        self = cls()
        self.owners, self.cleanup = {}, AsyncExitStack()
        self.core = relay.Relay(
            clock, lambda request: self.owners.get(request.cookies.get("id")), Binding(), Terms()
        )
        bound = await self.cleanup.enter_async_context(serving(self.core.app, port))
        self.url, self.stop = f"http://{host}:{bound}", self.cleanup.aclose
        return self

    def sign_in(self, owner):
        self.owners[key := secrets.token_hex()] = owner
        return owner, f"id={key}"

    def watch(self, owner, hear):
        app = Party(owner, None, lambda message: hear(json.dumps(message)))
        self.cleanup.enter_context(self.core.switchboard.connected(app))

    async def decide(self, owner, code, approve):
        self.core.ledger.decide(owner, code, approve)

    async def look_up(self, owner, code):
        pairing = self.core.ledger.review(owner, code)
        return pairing.request.device_name, pairing.user_code, owner

    async def revoke(self, owner, device_id):
        self.core.switchboard.revoke(owner, device_id)

    async def send(self, owner, device_id, text):
        self.core.switchboard.from_owner(owner, device_id, {"type": "send", "id": 1, "text": text})


class Client:
    def __init__(self, settings, secrets, plain, ca_pem, clock, show):
        self.secrets, self.plain, self.tasks = secrets, plain, []
        self.editor = client.Editor(settings, secrets, plain, "Laptop", show, clock, ca_pem=ca_pem)
        self.core = client.PairingClient(self.editor)

    async def go_online(self):
        self.tasks.append(asyncio.current_task())
        await self.core.activate()

    async def pair(self):
        self.tasks.append(asyncio.current_task())
        caller = self.core.relay()
        self.secrets[f"bearer {caller.origin}"] = await self.core.pair(caller)

    async def change_settings(self, settings):
        self.editor.settings = settings
        await self.core.close()

    async def stop(self):
        for task in self.tasks:
            task.cancel()
        await self.core.close()
