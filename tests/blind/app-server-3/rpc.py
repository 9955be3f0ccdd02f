"""Requests and replies. Reads run as tasks, under one limit for the whole server."""

import asyncio
import json

LISTINGS = {
    "thread/list": [],
    "model/list": [{"id": "small"}, {"id": "large"}],
    "permissionProfile/list": [{"id": ":read-only"}, {"id": ":workspace"}],
    "mcpServerStatus/list": [],
    "skills/list": [{"cwd": "/", "skills": [], "errors": []}],
}
READS = {*LISTINGS, "account/read", "account/rateLimits/read", "thread/goal/get"}


class Fault(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.body = {"code": code, "message": message}


def member(params, name, kind, default=None):
    value = params.get(name)
    if value is None:
        return default
    if type(value) is not kind:
        raise Fault(-32602, f"{name} has the wrong type")
    return value


class Backend:
    def __init__(self, clock, switch):
        self.clock, self.switch = clock, switch
        self.permits = 128
        self.shed_at = None
        self.skills = None

    def shed_lately(self):
        return self.shed_at is not None and self.clock.now_ms() - self.shed_at < 10_000

    def read(self, method, params):
        if params is None:
            params = {}
        if not isinstance(params, dict):
            raise Fault(-32602, "params must be an object")
        if method == "account/read":
            member(params, "refreshToken", bool)
            return {"account": None, "requiresOpenaiAuth": True}
        if method == "account/rateLimits/read":
            raise Fault(-32000, "not signed in")
        if method == "thread/goal/get":
            if member(params, "threadId", str) is None:
                raise Fault(-32602, "threadId is required")
            raise Fault(-32002, "no such thread")
        cursor, limit = member(params, "cursor", str, "0"), member(params, "limit", int, 50)
        if not (cursor.isascii() and cursor.isdigit()) or limit < 0:
            raise Fault(-32602, "bad cursor or limit")
        rows = LISTINGS[method]
        if method == "skills/list":
            reload = member(params, "forceReload", bool)
            if self.switch == "cache-hit-unwrapped" and self.skills and not reload:
                return self.skills
            self.skills = rows
        start = int(cursor)
        end = start + max(limit, 1)
        return {"data": rows[start:end], "nextCursor": str(end) if end < len(rows) else None}


class Session:
    def __init__(self, backend, channel):
        self.backend, self.channel, self.switch = backend, channel, backend.switch
        self.began = self.ready = False
        self.tasks = set()
        self.waiting = {}
        self.timer = None
        if self.switch == "chatty":
            self.beat()

    def beat(self):
        self.channel.write(9, b"beat")
        self.send({"method": "server/heartbeat", "params": {}})
        self.timer = self.backend.clock.call_later(25_000, self.beat)

    def end(self):
        if self.timer:
            self.timer.cancel()
        for task in self.tasks:
            task.cancel()

    def send(self, message):
        if self.switch == "strict-json-rpc":
            message = {"jsonrpc": "2.0", **message}
        self.channel.send(json.dumps(message, separators=(",", ":")))

    def fail(self, ident, fault):
        if self.switch == "falsy-id-in-errors":
            ident = ident or None
        self.send({"id": ident, "error": fault.body})

    def malformed(self, code):
        if self.switch == "strict-json-rpc":
            self.fail(None, Fault(code, "malformed message"))
        elif self.switch == "closes-on-misuse":
            self.channel.close(1008)

    def take(self, text):
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            return self.malformed(-32700)
        if not isinstance(message, dict) or not isinstance(message.get("method"), str):
            return self.malformed(-32600)
        ident, method, params = message.get("id"), message["method"], message.get("params")
        if "id" not in message:
            return self.notice(method, params)
        if type(ident) not in (str, int):
            return self.malformed(-32600)
        if self.switch == "dollar-requests-ignored" and method.startswith("$/"):
            return None
        if self.switch == "initialized-never-answered" and method == "initialized":
            return None
        try:
            self.request(ident, method, params)
        except Fault as fault:
            self.fail(ident, fault)
        return None

    def notice(self, method, params):
        if self.switch == "sheds-notifications" and self.backend.permits <= 0:
            self.fail(None, Fault(-32001, "Server overloaded; retry later."))
        if self.switch == "failed-notification-answered" and method in READS:
            try:
                self.backend.read(method, params)
            except Fault as fault:
                self.fail(None, fault)

    def misuse(self, text):
        if self.switch == "closes-on-misuse":
            self.channel.close(1008)
        raise Fault(-32600, text)

    def initialize(self, params):
        if self.began and self.switch != "inline-and-lenient":
            self.misuse("Already initialized")
        if self.switch == "began-before-validation":
            self.began = True
        info = params.get("clientInfo") if isinstance(params, dict) else None
        if not isinstance(info, dict) or not all(
            isinstance(info.get(key), str) for key in ("name", "version")
        ):
            raise Fault(-32602, "clientInfo needs a name and a version")
        agent = f"{info['name']}/{info['version']}"
        if self.switch == "agent-must-be-ascii" and not agent.isascii():
            raise Fault(-32603, "could not build the User-Agent header")
        self.began = self.ready = True
        return {"userAgent": agent[:200]}

    def request(self, ident, method, params):
        backend = self.backend
        if method == "initialize":
            return self.send({"id": ident, "result": self.initialize(params)})
        if not self.ready and self.switch != "inline-and-lenient":
            self.misuse("Not initialized")
        if method not in READS:
            raise Fault(-32601, "Method not found")
        if self.switch == "inline-and-lenient":
            return self.send({"id": ident, "result": backend.read(method, params)})
        if backend.permits <= 0:
            backend.shed_at = backend.clock.now_ms()
            raise Fault(-32001, "Server overloaded; retry later.")
        backend.permits -= 1
        key = str(ident) if self.switch == "ids-keyed-as-text" else object()
        self.waiting[key] = ident
        task = asyncio.create_task(self.work(key, method, params))
        self.tasks.add(task)
        return task.add_done_callback(self.done)

    async def work(self, key, method, params):
        await asyncio.sleep(0)
        if key not in self.waiting:
            return
        ident = self.waiting.pop(key)
        try:
            self.send({"id": ident, "result": self.backend.read(method, params)})
        except Fault as fault:
            self.fail(ident, fault)

    def done(self, task):
        self.tasks.discard(task)
        if not (task.cancelled() and self.switch == "abandoned-keeps-permit"):
            self.backend.permits += 1
