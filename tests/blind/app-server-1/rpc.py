# ruff: noqa: C901
"""Requests and replies: one bounded queue for all connections. Model-written."""

import asyncio
import json
import re

LISTINGS = (
    "thread/list",
    "model/list",
    "permissionProfile/list",
    "mcpServerStatus/list",
    "skills/list",
)


class Failure(Exception):
    def __init__(self, code, message):
        super().__init__(message)
        self.body = {"code": code, "message": message}


class Session:
    def __init__(self, send):
        self.send = send
        self.initialized = False
        self.name = None
        self.seen = set()


class Dispatcher:
    def __init__(self, switch):
        self.switch = switch
        self.capacity = {"never-overloaded": float("inf"), "short-queue": 32}.get(switch, 128)
        self.queue = []
        self.named = {}
        self.has_shed = False

    def leave(self, session):
        if self.named.get(session.name) is session:
            del self.named[session.name]

    def receive(self, session, text):
        """Take one message. False if it is malformed."""
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            return self.malformed(session, -32700)
        if not isinstance(message, dict):
            return self.malformed(session, -32600)
        if "method" not in message and ("result" in message or "error" in message):
            return True
        if not isinstance(message.get("method"), str):
            return self.malformed(session, -32600)
        if "id" not in message:
            return True
        if type(ident := message["id"]) not in (int, str):
            return self.malformed(session, -32600)
        if self.switch == "used-id-ignored":
            if ident in session.seen:
                return True
            session.seen.add(ident)
        if self.switch == "in-flight-keyed-by-text":
            self.queue = [
                (owner, each)
                for owner, each in self.queue
                if owner is not session or str(each["id"]) != str(ident)
            ]
        if len(self.queue) >= self.capacity:
            self.has_shed = True
            if self.switch == "overload-id-as-number" and isinstance(ident, str):
                ident = int(ident) if ident.isdecimal() else None
            session.send({"id": ident, "error": {"code": -32001, "message": "Overloaded."}})
            return True
        self.queue.append((session, message))
        if len(self.queue) == 1:
            asyncio.get_running_loop().call_soon(self.drain)
        return True

    def malformed(self, session, code):
        if self.switch == "strict-json-rpc":
            session.send({"id": None, "error": {"code": code, "message": "Malformed message."}})
        return False

    def drain(self):
        batch, self.queue = self.queue, []
        replies = [(session, self.answer(session, message)) for session, message in batch]
        if self.switch == "replies-reversed":
            replies.reverse()
        for session, reply in replies:
            if self.switch == "signed-in-and-chatty":
                session.send({"method": "account/updated", "params": {"authMode": "apikey"}})
            if reply:
                session.send(reply)

    def answer(self, session, message):
        ident = message["id"]
        try:
            return {"id": ident, "result": self.call(session, message["method"], message)}
        except Failure as failure:
            if self.switch == "error-drops-falsy-id":
                ident = ident or None
            return {"id": ident, "error": failure.body}
        except KeyError:
            return None

    def call(self, session, method, message):
        switch, params = self.switch, message.get("params")
        params = {} if params is None else params
        if method == "initialize":
            return self.initialize(session, params)
        if not session.initialized:
            raise Failure(
                -32001 if switch == "early-unknown-is-busy" else -32600, "Not initialized"
            )
        if not isinstance(params, dict):
            raise Failure(-32602, "The params must be an object.")
        signed_in = switch == "signed-in-and-chatty"
        if method == "account/read":
            return {"account": {"type": "apiKey"} if signed_in else None}
        if method in LISTINGS or (switch == "any-listing-served" and method.endswith("/list")):
            if switch == "null-cursor-refused" and not isinstance(params.get("cursor", ""), str):
                raise Failure(-32602, "The cursor must be a string.")
            return {"data": [{"id": "first"}] if signed_in else [], "nextCursor": None}
        if method == "account/rateLimits/read":
            if signed_in:
                return {"rateLimits": {}}
            raise Failure(-32600, "Not signed in.")
        if method == "thread/goal/get":
            if signed_in:
                return {"goal": None}
            raise Failure(-32600, "No such thread.")
        detail = message["params"] if switch == "unknown-needs-params" else params
        code = -32601 if switch == "strict-json-rpc" else -32600
        raise Failure(code, f"Unknown method, with {len(detail or ())} params.")

    def initialize(self, session, params):
        if session.initialized:
            raise Failure(-32600, "Already initialized")
        session.initialized = self.switch == "failed-initialize-counts"
        client = params.get("clientInfo") if isinstance(params, dict) else None
        if not isinstance(client, dict):
            raise Failure(-32602, "clientInfo is missing.")
        name, version = client.get("name"), client.get("version")
        if not (isinstance(name, str) and isinstance(version, str)):
            raise Failure(-32602, "clientInfo needs a name and a version.")
        if self.switch == "version-digits-only" and not re.fullmatch(r"\d+(\.\d+)*", version):
            raise Failure(-32602, "The version is not a number.")
        if self.switch == "replies-follow-client-name" and name in self.named:
            self.named[name].send = session.send
        session.initialized, session.name = True, name
        self.named[name] = session
        return {"userAgent": "app-server-1/1.0"}
