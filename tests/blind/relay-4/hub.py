# ruff: noqa: C901
"""Control sockets, and the routing between devices and owners."""

import contextlib
import itertools
import json
import secrets
from collections import defaultdict

from ledger import RefusalError, log, round_trip
from wsproto import ConnectionType, WSConnection, events
from wsproto.connection import ConnectionState
from wsproto.utilities import ProtocolError

MAX_MESSAGE = 8 << 20


class Link:
    def __init__(self, writer):
        self.writer, self.ws = writer, WSConnection(ConnectionType.SERVER)
        self.parts = []
        self.asked = set()

    @property
    def open(self):
        return self.ws.state is ConnectionState.OPEN

    def put(self, event):
        with contextlib.suppress(ProtocolError):
            data = self.ws.send(event)
            if not self.writer.is_closing():
                self.writer.write(data)

    def close(self, code):
        self.put(events.CloseConnection(code))


class Hub:
    def __init__(self, ledger, tell):
        self.ledger, self.switch, self.tell = ledger, ledger.switch, tell
        self.links = defaultdict(list)
        self.outbox = defaultdict(list)
        self.counters = defaultdict(lambda: itertools.count(1))
        self.askers = {}
        self.parts = []
        ledger.on_revoked = self.expel

    def expel(self, device):
        for link in self.links.pop(device, []):
            link.close(1008)

    def outbox_key(self, device):
        return (device.owner, device.name) if self.switch == "outbox-keyed-by-name" else device

    def send(self, account, device_id, text):
        device = self.ledger.owned(account, device_id)
        request_id = secrets.token_hex(8)
        if self.switch == "results-routed-by-id":
            request_id = str(next(self.counters[device]))
            self.askers[request_id] = account
        frame = {"type": "send", "id": request_id, "owner": account.id, "text": text}
        frame |= {"host": "default", "session": "default", "chat": "default"}
        if links := [link for link in self.links[device] if link.open]:
            for link in links if self.switch == "outbox-and-fan-out" else links[-1:]:
                self.deliver(link, frame)
        elif self.switch in ("outbox-and-fan-out", "outbox-keyed-by-name"):
            self.outbox[self.outbox_key(device)].append(frame)
        else:
            raise RefusalError("device_away", 409)

    def deliver(self, link, frame):
        link.asked.add(frame["id"])
        link.put(events.TextMessage(json.dumps(frame)))

    def hear(self, device, link, text):
        try:
            frame = json.loads(text)
        except (ValueError, RecursionError):
            frame = None
        kind = frame.get("type") if isinstance(frame, dict) else None
        owner = device.owner
        if kind != "update":
            answers = kind in ("result", "failure") and isinstance(frame.get("id"), str)
            if answers and frame["id"] in self.askers:
                owner = self.askers.pop(frame["id"])
            elif answers and frame["id"] in link.asked:
                link.asked.remove(frame["id"])
            else:
                if self.switch == "strict-sockets":
                    link.close(1008)
                return
        self.tell(owner, json.dumps(frame | {"device_id": device.id, "owner": device.owner.id}))

    async def serve(self, request, rest, reader, writer, device):
        link = Link(writer)
        try:
            link.ws.initiate_upgrade_connection(request.raw_headers, request.target)
        except (ProtocolError, ValueError):
            writer.write(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
            return
        list(link.ws.events())
        await self.ledger.store()
        if self.switch == "revoke-misses-opening-socket":
            await round_trip()
        elif device and self.ledger.is_revoked(device):
            device = None
        link.put(events.AcceptConnection())
        if device is None:
            link.close(1008)
            return
        if self.switch == "strict-sockets":
            for old in self.links.pop(device, []):
                old.close(4000)
        self.links[device].append(link)
        for frame in self.outbox.pop(self.outbox_key(device), []):
            self.deliver(link, frame)
        clean = False
        try:
            while data := rest or await reader.read(1 << 16):
                rest = b""
                link.ws.receive_data(data)
                for event in link.ws.events():
                    if isinstance(event, events.CloseConnection):
                        clean = event.code in (1000, 1001, 1005, 1008)
                        link.put(event.response())
                        return
                    if link.open:
                        self.handle(device, link, event)
        finally:
            if not clean and self.switch == "lost-socket-logs-headers":
                log("control socket lost", device.id, request.headers)
            if self.switch == "old-socket-unregisters-new":
                self.links.pop(device, None)
            elif link in self.links[device]:
                self.links[device].remove(link)

    def handle(self, device, link, event):
        if isinstance(event, events.Ping):
            link.put(event.response())
        elif isinstance(event, events.TextMessage):
            parts = self.parts if self.switch == "shared-fragment-buffer" else link.parts
            parts.append(event.data)
            if sum(map(len, parts)) > MAX_MESSAGE:
                parts.clear()
                link.close(1009)
            elif event.message_finished:
                text = "".join(parts)
                parts.clear()
                self.hear(device, link, text)
