from tests.mutants.mutant import editor

edit = editor("ahp", "ahp-mocha")
AUTH = "authorization"
AWAIT_ECHO = "            envelope = await echo\n"
HOST_ERROR = 'f"the host refused {method}"'
HIDDEN = 'name != "_meta" and "encrypted" not in name.lower()'
LISTED = "            await host.list_sessions()\n"

DISPATCH = [
    edit(
        "one-id-for-a-chat",
        "fresh-turn",
        "lease",
        "turn_id = str(uuid4())",
        "turn_id = self.target.session[-36:]",
    ),
    edit(
        "sequence-stands-still", "fresh-turn", "remote", "seq = next(self._client_seq)", "seq = 1"
    ),
    edit(
        "rejection-frees-its-sequence",
        "fresh-turn",
        "remote",
        '            raise Refusal("rejected",',
        '            self._client_seq = count(seq)\n            raise Refusal("rejected",',
    ),
    edit(
        "silence-is-rejection",
        "uncertain",
        "remote",
        '"uncertain", "uncertain")',
        '"rejected", "uncertain")',
    ),
    edit(
        "resends-on-timeout",
        "never-replayed",
        "remote",
        AWAIT_ECHO,
        AWAIT_ECHO + "        except Refusal:\n"
        "            self.connection.notify('dispatchAction', params)\n"
        "            raise\n",
        case="*/no-echo",
    ),
    edit(
        "resends-on-reconnect",
        "never-replayed",
        "remote",
        AWAIT_ECHO,
        AWAIT_ECHO
        + "        except Refusal:\n            OUTBOX[self.id] = params\n            raise\n",
        (
            "remote",
            LISTED,
            LISTED + "            if host.id in OUTBOX:\n"
            "                host.connection.notify('dispatchAction', OUTBOX.pop(host.id))\n",
        ),
        ("remote", "class RemoteHost:", "OUTBOX = {}\nclass RemoteHost:"),
    ),
    edit(
        "cancels-own-last-turn",
        "exact-cancel",
        "lease",
        "turn_id = str(uuid4())",
        "turn_id = self._own = str(uuid4())",
        ("lease", '"turnId": turn["id"],', '"turnId": getattr(self, "_own", turn["id"]),'),
    ),
    edit(
        "abort-cancels",
        "no-implicit-cancel",
        "remote",
        AWAIT_ECHO,
        AWAIT_ECHO + "        except asyncio.CancelledError:\n"
        "            cancel = {'type': 'chat/turnCancelled', 'turnId': action['turnId'], "
        "'duration': 0}\n"
        "            self.connection.notify('dispatchAction', params | {'action': cancel, "
        "'clientSeq': next(self._client_seq)})\n"
        "            raise\n",
        case="*/aborted-wait",
    ),
    edit(
        "never-unsubscribes",
        "closing-a-lease",
        "remote",
        'self.connection.notify("unsubscribe", {"channel": uri})',
        "pass",
    ),
    edit(
        "close-keeps-sockets",
        "closing-the-client",
        "client",
        "connections = [host.connection for host in self._hosts.values()]",
        "connections = []",
    ),
]
PRIVACY = [
    edit(
        "prints-the-url",
        "token-private",
        "connection",
        "            socket = await",
        "            print('connecting to', url, file=__import__('sys').stderr)\n"
        "            socket = await",
    ),
    edit(
        "quotes-host-error",
        "diagnostics-private",
        "connection",
        HOST_ERROR,
        'str(reply["error"])',
        case="*/host-repeats*",
    ),
    edit(
        "quotes-policy-error",
        "diagnostics-private",
        AUTH,
        "except Exception:  # Its text",
        "except Exception as error:\n"
        "        raise Refusal('subscription-denied', str(error))\n"
        "        # Its text",
        case="*/policy-throws*",
    ),
    edit(
        "reasoning-in-progress",
        "no-reasoning",
        "channel",
        'project_action(envelope["action"], self.state)',
        'envelope["action"]',
    ),
    edit(
        "reasoning-in-state",
        "no-reasoning",
        "projection",
        " for item in value if not _is_reasoning(item)]",
        " for item in value]",
    ),
    edit("encrypted-fields-shown", "no-meta", "projection", HIDDEN, 'name != "_meta"'),
    edit(
        "meta-in-catalogue",
        "no-meta",
        "remote",
        "project(list(self._catalogue.sessions.values()))",
        "self._catalogue.sessions.values()",
    ),
    edit(
        "caches-transcripts",
        "no-storage",
        "client",
        "        self._hosts.clear()\n",
        "        self._places.global_storage.mkdir(parents=True, exist_ok=True)\n"
        "        for host in self._hosts.values():\n"
        "            states = [channel.state for channel in host._channels.values()]\n"
        "            (self._places.global_storage / host.id).write_text(repr(states))\n"
        "        self._hosts.clear()\n",
    ),
]
MUTANTS = [*DISPATCH, *PRIVACY]
