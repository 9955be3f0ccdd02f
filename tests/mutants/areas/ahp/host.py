from tests.mutants.mutant import editor, mutant

edit = editor("ahp", "ahp-host")
METHODS, SESSIONS = "host.methods", "host.sessions"
NOT_OFFERED = "if (version := negotiate(offered)) is None:"
PARAMS = "(call.params or {})"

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
        "        if reply := rpc.respond(",
        "        if isinstance(call, rpc.Notification) and call.method[0] == 'x':\n"
        "            call = rpc.Request(None, call.method)\n"
        "        if reply := rpc.respond(",
    ),
    edit(
        "ignores-non-requests",
        "standard-errors",
        METHODS,
        "return peer.send(rpc.to_json(error.reply(None)))",
        "return None",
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
        '"protocolVersion": version',
        '"protocolVersion": offered[0]',
    ),
    edit(
        "reads-first-offer-only",
        "picks-offered",
        METHODS,
        NOT_OFFERED,
        "if (version := negotiate(offered[:1])) is None:",
    ),
    edit(
        "never-refuses",
        "refuses-unsupported",
        METHODS,
        NOT_OFFERED,
        "if not (version := offered[-1]):",
    ),
    edit("stays-open", "closes-after-refusal", METHODS, "peer.close()", "pass"),
    edit("bare-refusal", "names-versions", METHODS, '{"supportedVersions": [*BASELINES]}', "None"),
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

# Mistakes on one path, in one state, or for one value.
# fmt: off
JOIN = "        peer.subscribed.update(existing)\n"
MUTANTS += [
    edit("takes-the-first-offer", "highest-offer", "protocol", "max(usable,", "max(usable[:1],"),
    edit("versions-sorted-as-text", "highest-offer", "protocol",
         '[*map(int, version.split("."))]', "version"),
    edit("version-by-prefix", "refuses-unsupported", "protocol",
         "_COMPATIBLE.fullmatch(version)", 'version.startswith(("0.9", "1."))'),
    edit("failed-reconnect-greets", "handshake-first", METHODS,
         "        if client_id not in self._clients:\n",
         "        peer.client_id = client_id\n        if client_id not in self._clients:\n"),
    edit("malformed-reconnect-greets", "malformed-reconnect", METHODS,
         '        wanted = _strings(params, "subscriptions")\n',
         "        peer.client_id = client_id if client_id in self._clients else None\n"
         '        wanted = _strings(params, "subscriptions")\n'),
    edit("early-actions-count", "handshake-first", METHODS, "if peer.client_id is None and",
         "if asks and peer.client_id is None and",
         (METHODS, '{"clientId": peer.client_id,', '{"clientId": peer.client_id or "",'),
         case="*/writes-before*"),
    edit("counter-for-each-channel", "order", SESSIONS, '"serverSeq": self.seq,',
         '"serverSeq": self.seq + 50 * (channel == list(self.summaries)[-1]),',
         case="*/member-that/*"),
    edit("origin-from-the-params", "echo", METHODS, '{"clientId": peer.client_id,',
         '{"clientId": params.get("clientId", peer.client_id),', case="*/member-that/*"),
    edit("empty-title-ignored", "order", "reducer", 'state["title"] = action["title"]',
         'state["title"] = action["title"] or state["title"]', case="*/member-that/stays"),
    edit("handshake-only-snapshots", "snapshot", METHODS, JOIN,
         "        if client_id in self._clients:\n    " + JOIN, case="*/similar-uris"),
    edit("unsubscribes-everyone", "echo", METHODS,
         'peer.subscribed.discard(_param(params, "channel", str))',
         '[each.subscribed.discard(params["channel"]) for each in self.sessions.peers]',
         case="*/member-that/*"),
    edit("replays-what-is-left", "replay", METHODS,
         " or seen < self.sessions.seq - len(self.sessions.recent):", ":",
         case="*/long-absence"),
    edit("replays-one-too-far", "replay", METHODS, "or seen < self.sessions.seq -",
         "or seen + 1 < self.sessions.seq -", case="*/long-absence"),
    edit("old-connection-ends-the-new", "replay", "host.server",
         "        host.sessions.peers.remove(peer)\n",
         "        for each in host.sessions.peers:\n"
         "            if each.client_id == peer.client_id:\n"
         "                each.subscribed.clear()\n", case="*/member-that/*"),
    edit("chat-outlives-its-session", "unknown-channel", SESSIONS, ", self.states[chat]\n", "\n",
         case="*/disposed-session/*"),
    edit("subscribed-before-the-check", "subscribers-only", METHODS,
         "        channel = self._channel(params)\n        peer.sub",
         '        peer.subscribed.add(params["channel"])\n'
         "        channel = self._channel(params)\n        peer.sub", case="*/new-sessions"),
    edit("rejected-but-reduced", "rejected-not-applied", SESSIONS,
         'if "rejectionReason" not in envelope:', "if True:"),
    edit("list-keeps-the-first-title", "summary-follows", SESSIONS,
         "self.summaries[channel] |= changes", "pass"),
    edit("stranger-is-an-internal-error", "unknown-client", METHODS, "Code.NOT_FOUND",
         "Code.INTERNAL_ERROR"),
    edit("cursor-is-an-offset", "stable-pages", METHODS, 'params["cursor"] not in uris',
         'not params["cursor"].isdigit()', (METHODS, 'uris.index(params["cursor"])',
         'int(params["cursor"])'), (METHODS, "uris[end]}", "str(end)}")),
    edit("creates-over-a-session", "session-commands", METHODS,
         "if uri in self.sessions.states:", "if False:"),
    edit("echo-without-meta", "echo-keeps-meta", METHODS, '        _param(action, "type", str)\n',
         '        action.pop("_meta", None)\n'),
    edit("writing-subscribes", "subscribers-only", METHODS, '        _param(action, "type", str)\n',
         '        peer.subscribed.add(params["channel"])\n', case="*/member-that/*"),
    edit("replay-without-its-own", "replay", METHODS, 'if envelope["channel"] in kept]',
         'if envelope["channel"] in kept and client_id not in str(envelope)]',
         case="*/member-that/*"),
    edit("replays-across-reuse", "no-replay-across-reuse", METHODS, "if reused or ", "if "),
    edit("early-actions-wait", "early-actions-dropped", METHODS,
         "        if peer.client_id is None and",
         '        if peer.client_id is None and method == "dispatchAction":\n'
         "            peer.early = call.params\n"
         '        elif peer.client_id and (early := vars(peer).pop("early", None)):\n'
         "            self._dispatch(peer, early)\n"
         "        if peer.client_id is None and"),
    edit("unknown-channels-wait", "left-out-stays-out", METHODS, JOIN,
         "        peer.subscribed.update(channels)\n"),
    edit("rejected-turn-replaces-the-active", "rejected-not-applied", SESSIONS,
         'if "rejectionReason" not in envelope:',
         'if "rejectionReason" not in envelope or action["type"] == "chat/turnStarted":',
         case="*/turns-in-two-chats"),
    edit("reply-is-not-kept", "order", SESSIONS, 'if "rejectionReason" not in envelope:',
         'if "rejectionReason" not in envelope and "part" not in action:',
         case="*/turns-in-two-chats"),
    edit("replay-without-the-hosts-own", "replay", METHODS, 'if envelope["channel"] in kept]',
         'if envelope["channel"] in kept and "origin" in envelope]', case="*/member-that/*"),
    edit("disposal-empties-the-log", "replay", SESSIONS, "        self._last_disposal = self.seq\n",
         "        self.recent = deque(e | {'channel': ''} for e in self.recent)\n",
         case="*/member-that/*"),
    edit("large-limit-ends-the-list", "catalogue", METHODS, "if end < len(uris) else",
         'if start + params.get("limit", PAGE_SIZE) < len(uris) else', case="*/many-sessions"),
    edit("refused-client-is-known", "handshake-first", METHODS, "        " + NOT_OFFERED,
         "        self._clients[client_id] = None\n        " + NOT_OFFERED),
    mutant("refusal-names-the-token", "ahp-registry.token-unspoken", "ahp.host.server",
           '"Forbidden"', 'f"Expected {token}"'),
    mutant("only-the-root-path-is-guarded", "ahp-registry.host-token", "ahp.host.server",
           "if _holds_token(request.path, token):",
           'if request.path.startswith("/ws") or _holds_token(request.path, token):',
           case="*/no-way-around"),
    mutant("guard-misses-a-capitalised-upgrade", "ahp-registry.host-token", "ahp.host.server",
           "if _holds_token(request.path, token):",
           'if request.headers.get("upgrade") != "websocket" or _holds_token(request.path, token):',
           case="*/no-way-around"),
    mutant("strangers-are-told-later", "ahp-host.root-subscribers-only", "ahp.host.sessions",
           "            if ROOT in peer.subscribed:\n",
           "            if peer.client_id and ROOT not in peer.subscribed:\n"
           '                told = notification(method, {"channel": ROOT, **params})\n'
           "                self._clock.call_later(50, lambda p=peer: p.send(told))\n"
           "            if ROOT in peer.subscribed:\n", case="*/notifications-need-the-root"),
]
# fmt: on
