from tests.mutants.mutant import editor

edit = editor("ahp", "ahp-host")
METHODS, SESSIONS = "host.methods", "host.sessions"
NOT_OFFERED = "if VERSION not in offered:"
PARAMS = '_param(message, "params", dict, {})'

MUTANTS = [
    edit(
        "notice-without-channel",
        "message-shape",
        SESSIONS,
        '{"channel": ROOT, **params}',
        "params",
        case="*/session-comes*",
    ),
    edit(
        "summary-without-times",
        "message-shape",
        SESSIONS,
        ', "createdAt": now, "modifiedAt": now}',
        "}",
        case="*/pages-of*",
    ),
    edit(
        "answers-unknown-notification",
        "one-response",
        METHODS,
        'if "id" in message:\n                peer.send(failure(message["id"],',
        'if True:\n                peer.send(failure(message.get("id"),',
    ),
    edit(
        "ignores-non-requests",
        "standard-errors",
        METHODS,
        'peer.send(failure(None, Code.INVALID_REQUEST, "Invalid request"))',
        "None",
    ),
    edit(
        "refuses-unknown-meta",
        "unknown-meta",
        METHODS,
        "        return handler(peer,",
        f'        if "_meta" in {PARAMS}:\n'
        '            raise RpcError(Code.INVALID_PARAMS, "Unknown key")\n'
        "        return handler(peer,",
    ),
    edit(
        "ping-needs-initialize",
        "ping",
        METHODS,
        '("initialize", "reconnect", "ping")',
        '("initialize", "reconnect")',
    ),
    edit(
        "echoes-first-offer",
        "picks-offered",
        METHODS,
        '"protocolVersion": VERSION',
        '"protocolVersion": offered[0]',
    ),
    edit(
        "reads-first-offer-only",
        "picks-offered",
        METHODS,
        NOT_OFFERED,
        "if VERSION not in offered[:1]:",
    ),
    edit("never-refuses", "refuses-unsupported", METHODS, NOT_OFFERED, "if False:"),
    edit("stays-open", "closes-after-refusal", METHODS, "peer.close()", "pass"),
    edit("bare-refusal", "names-versions", METHODS, '{"supportedVersions": [VERSION]}', "None"),
    edit(
        "serves-anyone",
        "handshake-first",
        METHODS,
        "if peer.client_id is None and method not in BEFORE_HANDSHAKE:",
        "if False:",
    ),
    edit("forgets-clients", "reconnect", METHODS, "self._clients[client_id] = None", "pass"),
    edit(
        "no-initial-snapshots",
        "snapshot",
        METHODS,
        '_strings(params, "initialSubscriptions", [])',
        "[]",
    ),
    edit(
        "unknown-channel-is-stateless",
        "unknown-channel",
        METHODS,
        "        channel = self._channel(params)\n        peer.sub",
        '        if params["channel"] not in self.sessions.states:\n'
        "            return {}\n"
        "        channel = self._channel(params)\n"
        "        peer.sub",
    ),
    edit(
        "page-skips-one",
        "catalogue",
        METHODS,
        'uris.index(params["cursor"]) if',
        'uris.index(params["cursor"]) + 1 if',
    ),
    edit(
        "bad-cursor-starts-over",
        "unknown-cursor",
        METHODS,
        'raise RpcError(Code.INVALID_PARAMS, "Unknown cursor")',
        'del params["cursor"]',
    ),
    edit(
        "disposed-stays-listed",
        "announces",
        SESSIONS,
        "del self.summaries[uri], self.states",
        "del self.states",
    ),
    edit(
        "tells-everyone",
        "root-subscribers-only",
        SESSIONS,
        "if ROOT in peer.subscribed:",
        "if True:",
    ),
    edit(
        "echo-is-reworded",
        "echo",
        SESSIONS,
        "        self.publish(channel, action, origin=origin)\n",
        '        self.publish(channel, action | {"title": "x"}, origin=origin)\n',
    ),
    edit("sequence-stands", "order", SESSIONS, "self.seq += 1", "self.seq = 1"),
    edit(
        "snapshot-sequence-ahead",
        "order",
        SESSIONS,
        '"fromSeq": self.seq}',
        '"fromSeq": self.seq + 1}',
    ),
    edit(
        "unsubscribe-ignored",
        "subscribers-only",
        METHODS,
        'peer.subscribed.discard(_param(params, "channel", str))',
        "pass",
    ),
    edit("replays-last-seen", "replay", METHODS, '"serverSeq"] > seen', '"serverSeq"] >= seen'),
    edit("replays-all-channels", "replay", METHODS, ' if envelope["channel"] in kept]', "]"),
    edit("any-turn-cursor", "history-cursor", METHODS, '"cursor" in params or "turns"', '"turns"'),
    edit(
        "cancels-idle-chat",
        "rejects-invalid",
        SESSIONS,
        'None if active and active["id"] == turn_id else "That turn is not active"',
        "None",
    ),
    edit(
        "echoes-on-nothing",
        "no-such-channel",
        SESSIONS,
        "        if channel not in self.states:\n",
        "        if channel not in self.states:\n"
        "            for peer in self.peers:\n"
        "                peer.subscribed.add(channel)\n"
        '            self.publish(channel, action, origin=origin, rejectionReason="No")\n',
    ),
]
