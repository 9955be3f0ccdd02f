"""An adapter for an AHP client that is not Mocha, and shares no code with the reference.

It differs wherever AHP allows: it reads no registry, has no policy and no virtual clock, offers
1.0.0 and 0.7.0, pings first, subscribes in the handshake, goes straight to a chat, and shows its
own turn before the echo.
"""

import asyncio
import json
from contextlib import suppress
from copy import deepcopy
from itertools import count
from uuid import uuid4

from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from wiregate_kit import Refused, serve

ROOT = "ahp-root://"
OFFER = ["1.0.0", "0.7.0"]


def apply(chat, action):
    kind, turn = action["type"], chat.get("activeTurn")
    if kind == "chat/turnStarted":
        chat["activeTurn"] = {"id": action["turnId"], "responseParts": []}
    elif kind == "chat/turnsLoaded":
        chat["turns"] = list({t["id"]: t for t in action["turns"] + chat["turns"]}.values())
        chat["turnsNextCursor"] = action.get("turnsNextCursor")
    elif kind == "root/agentsChanged":
        chat["agents"] = action["agents"]
    elif kind == "session/titleChanged":
        chat["title"] = action["title"]
    elif kind == "session/chatAdded":
        chat["chats"].append(action["summary"])
    elif kind == "session/chatRemoved":
        chat["chats"] = [each for each in chat["chats"] if each["resource"] != action["chat"]]
        if chat.get("defaultChat") == action["chat"]:
            del chat["defaultChat"]
    elif turn and turn["id"] == action.get("turnId"):
        apply_to_turn(chat, turn["responseParts"], action)


def apply_to_turn(chat, parts, action):
    if action["type"] in ("chat/responsePart", "chat/error"):
        parts.append(action["part"])
    for part in parts if action["type"] == "chat/delta" else ():
        if part.get("id") == action["partId"]:
            part["content"] += action["content"]
    if action["type"] in ("chat/turnComplete", "chat/turnCancelled", "chat/error"):
        chat["turns"].append(chat.pop("activeTurn"))


class PlainClient:
    def __init__(self, _instance):
        self.socket, self.sessions, self.id = None, None, str(uuid4())
        self.numbers, self.waiting, self.chats, self.leases, self.ahead = count(), {}, {}, {}, None

    def open(self, params):
        self.host = params["direct"]

    async def close(self):
        self.sessions = None
        if self.socket:
            await self.socket.close()

    async def _read(self, socket):
        with suppress(WebSocketException):
            async for frame in socket:
                await self._handle(socket, json.loads(frame))
        if socket is self.socket:
            self.sessions = None
            for key in list(self.waiting):
                self.waiting.pop(key).set_result({})

    async def _handle(self, socket, message):
        if "method" not in message:
            if waiter := self.waiting.pop(message["id"], None):
                result = message.get("result") or {}  # Before the next frame, which may change it.
                for snapshot in result.get("snapshots") or filter(None, [result.get("snapshot")]):
                    self.chats[snapshot["resource"]] = snapshot
                waiter.set_result(message)
        elif "id" in message:
            error = {"code": -32601, "message": "Method not found"}
            await socket.send(json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": error}))
        elif message["method"] == "action":
            envelope = message["params"]
            chat, origin = self.chats.get(envelope["channel"]), envelope.get("origin", {})
            if chat and envelope["serverSeq"] > chat["fromSeq"]:
                chat["fromSeq"] = envelope["serverSeq"]
                if "rejectionReason" not in envelope:
                    apply(chat["state"], envelope["action"])
            if origin.get("clientId") == self.id and origin["clientSeq"] in self.waiting:
                self.waiting.pop(origin["clientSeq"]).set_result(envelope)

    async def _exchange(self, key, **message):
        answer = self.waiting[key] = asyncio.get_running_loop().create_future()
        await self.socket.send(json.dumps({"jsonrpc": "2.0", **message}))
        return await answer

    async def _call(self, method, channel=ROOT, **params):
        key = f"r{next(self.numbers)}"
        reply = await self._exchange(
            key, id=key, method=method, params={"channel": channel, **params}
        )
        if "result" not in reply:
            raise Refused
        return reply["result"]

    async def _connect(self):
        self.socket = await connect(self.host["url"], proxy=None)
        self.reader = asyncio.create_task(self._read(self.socket))
        self.chats = {}
        await self._call("ping")
        hello = {"protocolVersions": OFFER, "clientId": self.id, "initialSubscriptions": [ROOT]}
        welcome = await self._call("initialize", **hello)
        if welcome.get("protocolVersion") not in OFFER:
            raise Refused

    async def refresh(self, _params):
        try:
            if self.sessions is None:
                await self._connect()
            sessions, cursor = {}, {}
            for _ in range(50):
                page = await self._call("listSessions", limit=20, **cursor)
                sessions |= {item["resource"]: item for item in page["items"]}
                if "nextCursor" not in page:
                    break
                cursor = {"cursor": page["nextCursor"]}
            self.sessions = sessions
        except (Refused, OSError, WebSocketException):
            await self.close()
            raise Refused from None

    def catalogue(self, _params):
        if self.sessions is None:
            return {"hosts": []}
        providers = [agent["provider"] for agent in self.chats[ROOT]["state"]["agents"]]
        host = {"id": self.host["id"], "sessions": list(self.sessions.values())}
        return {"hosts": [host | {"providers": providers}]}

    async def subscribe(self, params):
        uri = self.leases[params["lease"]] = params["request"].get(
            "chat", params["request"]["session"]
        )
        await self._call("subscribe", uri, view={"turns": 10})

    def state(self, params):
        state = deepcopy(self.chats[self.leases[params["lease"]]]["state"])
        if self.ahead:
            apply(state, self.ahead)
        return {"state": state}

    async def history(self, params):
        uri = self.leases[params["lease"]]
        while cursor := self.chats[uri]["state"].get("turnsNextCursor"):
            await self._call("fetchTurns", uri, cursor=cursor)
        return {"complete": True}

    async def send(self, params):
        seq = next(self.numbers)
        self.ahead = {
            "type": "chat/turnStarted",
            "turnId": f"turn-{seq}",
            "startedAt": "2026-01-01T00:00:00Z",
            "message": {"text": params["text"], "origin": {"kind": "user"}},
        }
        sent = {"channel": self.leases[params["lease"]], "clientSeq": seq, "action": self.ahead}
        echo = await self._exchange(seq, method="dispatchAction", params=sent)
        self.ahead = None
        if not echo or "rejectionReason" in echo:
            raise Refused


if __name__ == "__main__":
    serve("plain-ahp-client", "1", roles={"ahp-client": PlainClient}, virtual_clock=False)
