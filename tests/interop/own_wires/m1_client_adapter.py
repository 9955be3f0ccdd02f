"""The client's public calls as ops."""

import asyncio

import httpx
from m1_client import M1Client, SignInRequired

from wiregate_kit import serve

REFUSALS = (SignInRequired, AttributeError, KeyError, ValueError, httpx.HTTPError)


class Client:
    def __init__(self, instance):
        self.instance, self.commands, self.m1, self.signing_in = instance, {}, None, None

    def open(self, params):
        self.storage = params.get("storage", {})
        self.m1 = M1Client(params["server_url"], params["issuer"], None, self.storage, self.run)

    async def run(self, tool_name, args):
        action_id = next(k for k, t in self.m1._tasks.items() if t is asyncio.current_task())[7:]
        ended = self.commands[action_id] = asyncio.Future()
        self.instance.emit("executed", action_id=action_id, tool_name=tool_name, args=args)
        end = await ended
        return end["exit_code"], *(end[n].decode(errors="replace") for n in ("stdout", "stderr"))

    def finish(self, params):
        if (ended := self.commands.pop(params["action_id"], None)) and not ended.done():
            ended.set_result(params)

    async def login(self, _):
        opened, self.landed = asyncio.Future(), asyncio.Future()
        signing_in = self.m1.login(lambda url: opened.set_result(url) or self.landed)
        self.signing_in = asyncio.create_task(signing_in)
        return {"authorization_url": await opened}

    async def redirect(self, params):
        if not self.signing_in or self.landed.done():
            raise SignInRequired("no login is waiting")
        self.landed.set_result(params["uri"])
        try:
            await self.signing_in
        except REFUSALS:  # It goes on to exchange its token, which is no part of the login.
            if not self.m1._load("keycloak_refresh"):
                raise

    async def chat(self, _):
        (await self.m1._call("POST", "/chat", json={"input": {"text": "hi"}})).raise_for_status()

    def connect(self, params):
        self.m1._spawn("outbox", self.m1._deliver)  # As `start` does after a reload.
        self.m1.open_session(params["session_id"])

    def execute(self, _):
        raise ValueError("it has no Run button")

    async def sign_out(self, _):
        await self.m1.sign_out()

    def stored(self, _):
        return {"storage": self.storage}

    async def close(self):
        if self.m1:
            await self.m1.aclose()


serve("m1_client", "1", roles={"m1-client": Client}, refusals=REFUSALS, ambient=True)
