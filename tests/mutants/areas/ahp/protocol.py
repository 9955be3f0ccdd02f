from tests.mutants.mutant import editor

edit = editor("ahp", "ahp")
NEGOTIATE = "            await host._negotiate()\n"
UNOFFERED = 'answer not in offer["protocolVersions"]'
IS_REQUEST = "if isinstance(message, rpc.Request):"
STALE = 'if envelope["serverSeq"] <= self._seq:'
ECHO = 'self._echoes.get((envelope["channel"], origin["clientSeq"]))'

MUTANTS = [
    edit(
        "dispatch-as-request",
        "message-shape",
        "connection",
        "self._send(rpc.Notification(method, params))",
        'self._send(rpc.Request("n", method, params))',
        case="*/only-the-echo*",
    ),
    edit(
        "list-without-channel",
        "message-shape",
        "remote",
        'self._catalogue.begin(), {"channel": ROOT}',
        "self._catalogue.begin(), {}",
    ),
    edit(
        "renumbers-response",
        "answers-requests",
        "connection",
        ".reply(message.id)",
        ".reply(str(message.id))",
    ),
    edit(
        "answers-notifications",
        "answers-requests",
        "connection",
        "                self.on_notification(message.method,",
        '                self._send(rpc.RpcError(Code.METHOD_NOT_FOUND, "No").reply(None))\n'
        "                self.on_notification(message.method,",
    ),
    edit(
        "pending-id-means-response",
        "id-collision",
        "connection",
        IS_REQUEST,
        "if isinstance(message, rpc.Request) and (waiter := self._calls.end(message.id)):\n"
        "                waiter({})\n"
        "            el" + IS_REQUEST,
    ),
    edit(
        "strict-about-meta",
        "unknown-meta",
        "channel",
        "        size = json_size(envelope)\n",
        "        size = json_size(envelope)\n"
        '        if envelope.get("_meta"):\n'
        "            raise ValueError\n",
        case="*/meta-on*",
    ),
    edit(
        "lists-before-initialize",
        "initialize-first",
        "remote",
        NEGOTIATE,
        "            await host.list_sessions()\n" + NEGOTIATE,
    ),
    edit("takes-any-version", "offered-version", "remote", UNOFFERED, "False"),
    edit(
        "takes-same-minor",
        "offered-version",
        "remote",
        UNOFFERED,
        'not str(answer).startswith("0.9.")',
    ),
    edit(
        "goes-on-after-refusal",
        "refusal-is-final",
        "remote",
        NEGOTIATE,
        "            try:\n"
        "                await host._negotiate()\n"
        "            except Refusal as refusal:\n"
        "                if refusal.reason != 'host-error':\n"
        "                    raise\n",
    ),
    edit(
        "leaves-socket-open",
        "closes-unusable",
        "remote",
        "            host.connection.close()\n",
        "",
    ),
    edit(
        "keeps-dead-host",
        "loss-noticed",
        "client",
        "self._hosts.values() if not host.connection.closed]",
        "self._hosts.values()]",
        case="*/host-fails-later*",
    ),
    edit(
        "no-request-timeout",
        "bounded-wait",
        "connection",
        'self.expect(self._limits.request_timeout_ms, "timeout"',
        'self.expect(10**12, "timeout"',
        case="*/initialize",
    ),
    edit("first-page-only", "paging", "catalogue", "if cursor is None:", "if True:"),
    edit(
        "empty-page-ends",
        "paging",
        "catalogue",
        "if cursor is None:",
        'if cursor is None or not page["items"]:',
        case="*/empty-page*",
    ),
    edit(
        "resumes-cursor",
        "cursor-per-connection",
        "remote",
        'self._catalogue.begin(), {"channel": ROOT}',
        'self._catalogue.begin(), RESUME.pop(self.id, {"channel": ROOT})',
        (
            "remote",
            'params = {"channel": ROOT, "cursor": cursor}',
            'params = RESUME[self.id] = {"channel": ROOT, "cursor": cursor}',
        ),
        (
            "remote",
            "        self._catalogue.finish(listing)\n",
            "        RESUME.pop(self.id, None)\n        self._catalogue.finish(listing)\n",
        ),
        ("remote", "class RemoteHost:", "RESUME = {}\nclass RemoteHost:"),
    ),
    edit(
        "follows-cursors-for-ever",
        "cursor-loop",
        "catalogue",
        "        self._cursors.append(cursor)\n",
        "",
    ),
    edit(
        "delta-replaces",
        "actions-applied",
        "reducer",
        'part["content"] += action',
        'part["content"] = action',
    ),
    edit(
        "ends-whichever-turn",
        "actions-applied",
        "reducer",
        ' and turn["id"] == action.get("turnId"):',
        ":",
        case="*/end-of-another*",
    ),
    edit(
        "gap-is-a-loss",
        "sequence-gaps",
        "channel",
        STALE,
        'if not self._seq < envelope["serverSeq"] < self._seq + 5:',
    ),
    edit("applies-repeats", "stale-action", "channel", STALE, "if False:"),
    edit(
        "applies-rejected",
        "rejected-not-applied",
        "channel",
        'if envelope.get("rejectionReason") is not None:',
        "if False:",
    ),
    edit(
        "unknown-action-is-fatal",
        "unknown-action",
        "reducer",
        '        case "root/agentsChanged":',
        '        case kind if kind.startswith("x-"):\n'
        "            raise ValueError\n"
        '        case "root/agentsChanged":',
    ),
    edit(
        "sending-is-accepting", "echo-accepts", "remote", "envelope = await echo", "envelope = {}"
    ),
    edit(
        "echo-of-any-client",
        "echo-accepts",
        "remote",
        'if origin.get("clientId") == self._client_id:',
        "if origin:",
    ),
    edit(
        "echo-of-any-sequence",
        "echo-accepts",
        "remote",
        ECHO,
        "next(iter(self._echoes.values()), None)",
    ),
    edit(
        "rejection-is-success",
        "rejection-refuses",
        "remote",
        'if envelope.get("rejectionReason") is not None:',
        "if False:",
    ),
    edit(
        "rejection-is-uncertain",
        "rejection-refuses",
        "remote",
        'Refusal("rejected",',
        'Refusal("uncertain",',
    ),
    edit("older-turns-twice", "older-turns", "reducer", ' if turn["id"] not in known]', "]"),
]

# Mistakes on one path, in one state, or for one value.
# fmt: off
REJECTED = 'if envelope.get("rejectionReason") is not None:'
MUTANTS += [
    edit("calls-outlive-the-connection", "lost-host", "connection",
         "                self._give_up(future, lost)\n", "                pass\n",
         case="*/connection-lost-between*"),
    edit("gap-subscribes-again", "no-resubscribe", "remote",
         "                channel.receive(params)\n",
         '                if params["serverSeq"] > channel._seq + 1:\n'
         '                    self.connection.request("subscribe", {"channel": channel.uri})\n'
         "                channel.receive(params)\n"),
    edit("rejected-title-applied", "rejected-not-applied", "channel", REJECTED,
         REJECTED.replace("if", 'if "chats" not in self.state and'), case="*/session-actions/*"),
    edit("rejected-agents-applied", "rejected-not-applied", "channel", REJECTED,
         REJECTED.replace("if", 'if "agents" not in self.state and'), case="*/root-actions/*"),
    edit("empty-reason-accepts", "rejection-refuses", "remote", REJECTED,
         'if envelope.get("rejectionReason"):'),
    edit("blank-cursor-ends", "paging", "catalogue", "if cursor is None:", "if not cursor:"),
    edit("delta-to-the-last-part", "actions-applied", "reducer",
         'for part in turn["responseParts"]:', 'for part in turn["responseParts"][-1:]:'),
    edit("sequence-outlives-the-host", "lost-host", "remote",
         "            if channel := self._channels.get(",
         '            if params["serverSeq"] <= SEEN.get(self.id, -1):\n'
         "                return\n"
         '            SEEN[self.id] = params["serverSeq"]\n'
         "            if channel := self._channels.get(",
         ("remote", "class RemoteHost:", "SEEN = {}\nclass RemoteHost:"), case="*/host-restarts"),
]
# fmt: on
