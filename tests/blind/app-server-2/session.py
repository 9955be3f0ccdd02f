"""One upgraded connection: its requests, queue and timers."""

import asyncio
import json
from collections import deque

LISTINGS = {
    "thread/list": [],
    "model/list": [{"id": "small"}, {"id": "medium"}, {"id": "large"}],
    "permissionProfile/list": [{"id": ":read-only"}, {"id": ":workspace"}],
    "mcpServerStatus/list": [],
    "skills/list": [{"cwd": "/", "skills": [], "errors": []}],
}
QUEUE = 64


class RpcError(Exception):
    def __init__(self, code, message):
        self.body = {"code": code, "message": message}


class Session:
    def __init__(self, link, gateway):
        self.link, self.gateway, self.on = link, gateway, gateway.on
        self.client = None
        self.queue = deque()
        self.timers = {}

    def arm(self, name, delay_ms, callback):
        self.disarm(name)
        self.timers[name] = self.gateway.clock.call_later(delay_ms, callback)

    def disarm(self, name):
        if timer := self.timers.pop(name, None):
            timer.cancel()

    def expire(self):
        self.link.close(1008)

    def heartbeat(self):
        self.link.frame(9, b"beat")
        self.emit({"method": "server/heartbeat", "params": {}})
        self.arm("beat", 10_000, self.heartbeat)

    async def run(self):
        if self.on("chatty"):
            self.heartbeat()
        if self.on("idle-limit"):
            self.link.heard = lambda: self.arm("idle", 120_000, self.expire)
            self.link.heard()
        try:
            while (text := await self.link.receive()) is not None:
                self.take(text)
                await self.link.writer.drain()
        finally:
            for name in list(self.timers):
                self.disarm(name)
            if self.gateway.client_names.get(self.client) is self:
                del self.gateway.client_names[self.client]

    def emit(self, message):
        if self.on("strict-json-rpc"):
            message = {"jsonrpc": "2.0", **message}
        self.link.send(json.dumps(message, ensure_ascii=self.on("strict-json-rpc")))

    def malformed(self, code):
        if self.on("closes-on-misuse"):
            self.expire()
        elif self.on("strict-json-rpc"):
            self.emit({"id": None, "error": {"code": code, "message": "malformed message"}})

    def take(self, text):
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            return self.malformed(-32700)
        if not isinstance(message, dict) or not isinstance(message.get("method"), str):
            return self.malformed(-32600)
        if "id" not in message:
            return None
        ident = message["id"]
        if type(ident) not in (int, str):
            return self.malformed(-32600)
        if self.on("empty-id-is-notification") and ident == "":
            return None
        if self.on("dollar-methods-ignored") and message["method"].startswith("$/"):
            return None
        if self.on("pending-keyed-by-text") and any(
            str(other["id"]) == str(ident) for other in self.queue
        ):
            return None
        if len(self.queue) >= (4 if self.on("small-reversed-queue") else QUEUE):
            return self.shed(ident)
        self.queue.append(message)
        if len(self.queue) == 1:
            asyncio.get_running_loop().call_soon(self.work)
        return None

    def shed(self, ident):
        self.gateway.shedding = True
        if self.on("overload-id-numeric") and not isinstance(ident, int):
            ident = None
        self.emit({"id": ident, "error": {"code": -32001, "message": "Server overloaded"}})

    def work(self):
        while self.queue:
            backwards = self.on("small-reversed-queue") and self.client is not None
            request = self.queue.pop() if backwards else self.queue.popleft()
            ident = request["id"]
            try:
                reply = {"result": self.call(request["method"], request.get("params"))}
            except RpcError as error:
                reply = {"error": error.body}
                if self.on("error-id-through-double") and isinstance(ident, int):
                    ident = int(float(ident))
                if self.on("error-clears-queue"):
                    self.queue.clear()
            if self.on("chatty"):
                self.emit({"method": "server/progress", "params": {"id": ident}})
            self.emit({"id": ident, **reply})

    def wrong_state(self, message):
        if self.on("closes-on-misuse"):
            self.expire()
        return RpcError(-32600, message)

    def initialize(self, params):
        if self.client is not None:
            raise self.wrong_state("Already initialized")
        info = params.get("clientInfo") if isinstance(params, dict) else None
        if not isinstance(info, dict) or not all(
            isinstance(info.get(member), str) for member in ("name", "version")
        ):
            if self.on("grace-timer-survives"):
                self.arm("grace", 10_000, self.expire)
            raise RpcError(-32602, "clientInfo needs a name and a version")
        agent = f"{info['name']}/{info['version']}"
        if self.on("version-must-be-ascii") and not info["version"].isascii():
            raise RpcError(-32602, "the version is not a valid header value")
        if self.on("same-name-evicts"):
            if older := self.gateway.client_names.get(info["name"]):
                older.expire()
            self.gateway.client_names[info["name"]] = self
        self.client = info["name"]
        return {"userAgent": agent, "platformFamily": "unix"}

    def call(self, method, params):
        if method == "initialize":
            return self.initialize(params)
        if self.client is None:
            raise self.wrong_state("Not initialized")
        if method in LISTINGS:
            return self.page(method, self.members(params))
        if method == "account/read":
            self.members(params)
            account = {"type": "apiKey"} if self.on("chatty") else None
            return {"account": account, "requiresOpenaiAuth": True}
        if method == "account/rateLimits/read":
            if self.on("chatty"):
                return {"rateLimits": {}}
            raise RpcError(-32600, "sign in to read rate limits")
        if method == "thread/goal/get":
            raise RpcError(-32600, "thread not found")
        raise RpcError(-32601, "Method not found")

    def members(self, params):
        if params is not None and not isinstance(params, dict):
            raise RpcError(-32602, "params must be an object")
        return params or {}

    def page(self, method, params):
        items, cursor, limit = LISTINGS[method], params.get("cursor"), params.get("limit")
        if cursor is not None and cursor not in [str(n) for n in range(len(items) + 1)]:
            raise RpcError(-32602, "invalid cursor")
        if limit is not None and (type(limit) is not int or limit < 0):
            raise RpcError(-32602, "invalid limit")
        if self.on("null-cursor-with-limit") and limit and params.get("cursor", "0") is None:
            raise RpcError(-32603, "cannot decode the cursor")
        start = int(cursor or 0)
        end = start + limit if limit else len(items)
        data = items[start:end]
        if self.on("empty-page-is-null") and limit and not data:
            data = None
        return {"data": data, "nextCursor": str(end) if end < len(items) else None}
