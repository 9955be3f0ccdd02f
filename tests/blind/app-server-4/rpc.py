"""Requests: one bounded queue for the whole server, and the methods behind it."""

import asyncio
import json
from collections import deque

from switches import on

LISTINGS = {
    "thread/list": [],
    "model/list": [{"id": "small"}, {"id": "large"}],
    "permissionProfile/list": [{"id": ":read-only"}, {"id": ":workspace"}],
    "mcpServerStatus/list": [],
    "skills/list": [],
}
READS = {*LISTINGS, "account/read", "account/rateLimits/read", "thread/goal/get"}
NAMESPACES = {method.partition("/")[0] for method in READS}


class RpcError(Exception):
    """Its arguments are the code and the message."""


class Scheduler:
    """Serves one waiting request in each turn of the loop."""

    def __init__(self):
        self.permits = 8 if on("small-stack") else 128
        self.jobs = deque()
        self.running = False

    def submit(self, session, request):
        self.permits -= 1
        self.jobs.append((session, request))
        if on("inline"):
            self.step()
        elif not self.running:
            self.running = True
            asyncio.get_running_loop().call_soon(self.step)

    def step(self):
        if self.jobs:
            newest = on("small-stack") and all(job[0].ready for job in self.jobs)
            session, request = self.jobs.pop() if newest else self.jobs.popleft()
            self.permits += 1
            session.serve(request)
        self.running = bool(self.jobs)
        if self.running:
            asyncio.get_running_loop().call_soon(self.step)

    def forget(self, session):
        kept = deque(job for job in self.jobs if job[0] is not session)
        if not on("permits-lost-with-sender"):
            self.permits += len(self.jobs) - len(kept)
        self.jobs = kept


def key_of(request):
    return str(request["id"]) if on("waiting-ids-as-text") else request["id"]


def page(method, params):
    cursor, limit = params.get("cursor"), params.get("limit")
    if on("null-limit-on-one-listing") and method == "permissionProfile/list":
        limit = params.get("limit", 50)
    elif limit is None:
        limit = 50
    if type(limit) is not int or limit < 0:
        raise RpcError(-32602, "invalid limit")
    if cursor is not None and cursor not in ("0", "1"):
        raise RpcError(-32602, "invalid cursor")
    start, rows = int(cursor or 0), LISTINGS[method]
    end = start + max(limit, 1)
    return {"data": rows[start:end], "nextCursor": str(end) if end < len(rows) else None}


class Session:
    def __init__(self, socket, scheduler):
        self.socket = socket
        self.scheduler = scheduler
        self.ready = False
        self.waiting = set()

    def send(self, message):
        if on("json-rpc-2"):
            message = {"jsonrpc": "2.0", **message}
        if on("chatty"):
            self.socket.send('{"method":"server/status","params":{"busy":false}}')
        self.socket.send(json.dumps(message, separators=(",", ":")))

    def fail(self, identifier, code, text):
        if on("error-loses-falsy-id"):
            identifier = identifier or None
        self.send({"id": identifier, "error": {"code": code, "message": text}})

    def malformed(self):
        if on("strict"):
            self.socket.close(1008)
        elif on("json-rpc-2"):
            self.fail(None, -32700, "not a request")

    def receive(self, text):
        try:
            request = json.loads(text)
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict) or not isinstance(request.get("method"), str):
            self.malformed()
        elif "id" not in request:
            if on("overload-answers-notification") and not self.scheduler.permits:
                self.fail(None, -32001, "Server overloaded; retry later.")
        elif type(request["id"]) not in (int, str):
            self.malformed()
        elif key_of(request) in self.waiting:
            pass  # A duplicate of a request that is still to be answered.
        elif not self.scheduler.permits:
            self.fail(request["id"], -32001, "Server overloaded; retry later.")
        else:
            self.waiting.add(key_of(request))
            self.scheduler.submit(self, request)

    def serve(self, request):
        method = request["method"]
        if on("strict") and self.ready == (method == "initialize"):
            self.socket.close(1008)
            return
        try:
            self.send({"id": request["id"], "result": self.call(method, request.get("params"))})
        except RpcError as error:
            self.fail(request["id"], *error.args)
            if on("failed-id-stays-waiting"):
                return
        except KeyError:
            pass
        self.waiting.discard(key_of(request))

    def call(self, method, params):
        if method != "initialize" and method not in READS:
            if on("unknown-verb-unanswered") and method.partition("/")[0] in NAMESPACES:
                raise KeyError(method)
            raise RpcError(-32601 if on("json-rpc-2") else -32600, "unknown method")
        params = {} if params is None else params
        if not isinstance(params, dict):
            raise RpcError(-32602, "params must be an object")
        if method == "initialize":
            return self.initialize(params.get("clientInfo"))
        if not self.ready:
            raise RpcError(-32600, "Not initialized")
        if method in LISTINGS:
            return page(method, params)
        if method == "account/read":
            return {"account": None, "requiresOpenaiAuth": True}
        raise RpcError(-32600, "thread not found" if method == "thread/goal/get" else "signed out")

    def initialize(self, client):
        if self.ready:
            raise RpcError(-32600, "Already initialized")
        if not isinstance(client, dict) or not all(
            isinstance(client.get(member), str) for member in ("name", "version")
        ):
            raise RpcError(-32602, "clientInfo needs a name and a version")
        if on("version-ascii-only") and not client["version"].isascii():
            raise RpcError(-32602, "the version does not fit a User-Agent header")
        self.ready = True
        return {"userAgent": "app-server-4/1.0"}
