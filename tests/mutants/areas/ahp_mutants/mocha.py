from tests.mutants.areas.ahp_mutants.editing import editor

edit = editor("ahp-mocha")
AUTH = "authorization"
INSPECT = "        await grant.inspect(self._clock, self.limits.policy_timeout_ms)\n"
GRANT = "grant = Grant(self.policy, target,"
ALLOW_ALL = "Policy(lambda t: Selection(t), host_restores=True)"
IMPORT_SELECTION = (
    "client",
    "import Grant, Policy, Target",
    "import Grant, Policy, Selection, Target",
)
AWAIT_ECHO = "            envelope = await echo\n"
HOST_ERROR = 'f"the host refused {method}"'
HIDDEN = 'name != "_meta" and "encrypted" not in name.lower()'
LISTED = "            await host.list_sessions()\n"


def limit(name, rule, old, new, case):
    return edit(name, rule, "limits", old, new, case=f"ahp-mocha/{case}")


DISCOVERY = [
    edit(
        "default-profile-only",
        "places",
        "discovery",
        "profile.parents[2] if custom else profile.parent",
        "profile.parent",
    ),
    edit("stable-only", "default-places", "discovery", ', self.app_data / "Code - Insiders"]', "]"),
    edit(
        "deletes-dead-entries",
        "read-only",
        "discovery",
        "    return settle(records, lambda pid: _alive(probe, pid))",
        "    records = settle(records, lambda pid: _alive(probe, pid))\n"
        "    for r in records:\n"
        '        if r.verdict == "stale" and not r.legacy:\n'
        "            os.unlink(r.source)\n"
        "    return records",
    ),
    edit(
        "unknown-is-dead", "unknown-liveness", "registry", "if running is False:", "if not running:"
    ),
    edit(
        "any-address",
        "loopback-only",
        "registry",
        "return is_loopback_host(self.host)",
        "return True",
    ),
    edit(
        "loopback-by-prefix",
        "loopback-only",
        "registry",
        "return is_loopback_host(self.host)",
        'return self.host.startswith(("127.", "localhost", "::1"))',
    ),
    edit(
        "localhost-subdomains",
        "loopback-spelling",
        "registry",
        "return is_loopback_host(self.host)",
        'return is_loopback_host(self.host.removeprefix("a."))',
    ),
    edit(
        "library-connect",
        "no-redirect",
        "connection",
        "    protocol = ClientProtocol(",
        "    if path is None:\n"
        "        from websockets.asyncio.client import connect\n"
        "        return await connect(f'ws://{authority}{uri.resource_name}', proxy=None)\n"
        "    protocol = ClientProtocol(",
    ),
    edit(
        "schema-1-is-invalid",
        "diagnostics",
        "registry",
        'Record(source, "unsupported",',
        'Record(source, "invalid",',
    ),
]
CATALOGUE = [
    edit(
        "offers-advertised-too",
        "exact-offer",
        "remote",
        '"protocolVersions": [VERSION]',
        '"protocolVersions": [VERSION, "0.8.0"]',
    ),
    edit(
        "one-failure-ends-all",
        "hosts-stand-alone",
        "client",
        "            await asyncio.gather(*map(self._visit, chosen))\n",
        "            await asyncio.gather(*map(self._visit, chosen))\n"
        "            if self._failures:\n"
        "                self._hosts.clear()\n",
    ),
    edit(
        "prefetches-sessions",
        "root-only",
        "remote",
        LISTED,
        LISTED + "            for uri in host._catalogue.sessions:\n"
        "                await host.connection.request('subscribe', {'channel': uri})\n",
    ),
    edit(
        "offers-capabilities",
        "observer",
        "remote",
        '"clientId": self._client_id}',
        '"clientId": self._client_id, "capabilities": {"mcpApps": {}}}',
    ),
    edit(
        "serves-requests",
        "declines-requests",
        "connection",
        'failure(message["id"], Code.PERMISSION_DENIED, "Declined")',
        '{"jsonrpc": "2.0", "id": message["id"], "result": {}}',
    ),
    edit(
        "ignores-removal",
        "follows-root",
        "catalogue",
        'self.sessions.pop(params["session"], None)',
        "pass",
    ),
    edit(
        "page-undoes-notification",
        "follows-root",
        "catalogue",
        "in listing.overtaking:",
        "in ():",
        case="*/notification-between*",
    ),
    edit("refreshes-every-10-s", "refresh", "limits", "30_000", "10_000"),
    edit(
        "refreshes-once",
        "refresh",
        "client",
        "        self._timer = self._clock.call_later(self.limits.refresh_ms, self._tick)\n",
        "",
    ),
]
AUTHORIZATION = [
    edit(
        "no-policy-allows",
        "deny-by-default",
        "client",
        GRANT,
        f"grant = Grant(self.policy or {ALLOW_ALL}, target,",
        IMPORT_SELECTION,
    ),
    edit(
        "parent-is-implied",
        "selected",
        AUTH,
        "for target in self.target.with_parent]",
        "for target in [self.target]]",
    ),
    edit(
        "scope-ignores-host",
        "selected",
        AUTH,
        "selection.target != target",
        "(selection.target.session, selection.target.chat) != (target.session, target.chat)",
        case="*/other-host*",
    ),
    edit("denial-ignored", "selected", AUTH, "if selection.denied:", "if False:", case="*/denied*"),
    edit("any-session", "advertised", AUTH, "if not self._listed():", "if False:"),
    edit(
        "any-chat",
        "advertised",
        "lease",
        "if target.chat and not self._session_lists(target.chat):",
        "if False:",
        case="*/chat-of-another*",
    ),
    edit(
        "no-inspector-is-ready",
        "ready",
        AUTH,
        'None if self.policy.host_restores else "native-state-unverified"',
        "None",
    ),
    edit(
        "inspector-error-is-ready",
        "ready",
        AUTH,
        'except Exception:\n            return "native-state-unverified"',
        "except Exception:\n            return None",
        case="*/inspector-throws*",
    ),
    edit(
        "setting-as-it-is-now",
        "migration",
        AUTH,
        "if not evidence.enabled_at_startup:",
        "if not evidence.enabled_now:",
    ),
    edit("setting-of-any-window", "migration", AUTH, "evidence.config_host != target.host or ", ""),
    edit(
        "restoration-wins",
        "inspector-wins",
        AUTH,
        "if self.policy.inspector is None:",
        "if self.policy.inspector is None or self.policy.host_restores:",
    ),
    edit(
        "reflects-owner-flag",
        "claims-grant-nothing",
        AUTH,
        "return cls(host, session, chat)",
        "target = cls(host, session, chat)\n"
        "                object.__setattr__(target, 'owner', "
        "request.get('ownerAuthorized'))\n"
        "                return target",
        ("client", GRANT, f"grant = Grant({ALLOW_ALL} if target.owner else self.policy, target,"),
        IMPORT_SELECTION,
    ),
    edit(
        "parent-subscribed-early",
        "both-checks-first",
        "client",
        INSPECT,
        "        await host.acquire(target.session)\n" + INSPECT,
    ),
    edit(
        "timeout-is-consent",
        "check-timeout",
        AUTH,
        'raise _refusal("subscription-check-timeout") from None',
        "pass",
    ),
    edit(
        "no-check-before-sending",
        "rechecked",
        "lease",
        "                self.check()\n                if target.chat",
        "                if target.chat",
    ),
    edit(
        "no-check-before-returning",
        "rechecked",
        "lease",
        "self.check()  # The owner",
        "pass  # The owner",
        case="*/revoked-while*",
    ),
    edit(
        "held-channel-skips-inspector",
        "each-lease",
        "client",
        INSPECT,
        "        if target.channel not in host._channels:\n    " + INSPECT,
    ),
    edit("revision-ignored", "revoked-lease", AUTH, "return selection.revision", "return 1"),
    edit(
        "progress-after-revocation",
        "revoked-lease",
        "lease",
        "            self.check()\n            self.on_progress",
        "            self.on_progress",
    ),
    edit(
        "observer-may-send",
        "observe-only",
        "lease",
        "if self._grant.policy.observe_only:",
        "if False:",
    ),
    edit(
        "one-migration-error",
        "named-errors",
        AUTH,
        'return "migration-disabled"',
        'return "migration-config-unverified"',
        case="*/migration/*",
    ),
]
LIMITS = [
    limit("nine-hosts", "host-limit", "hosts: int = 8", "hosts: int = 9", "hosts/over"),
    edit(
        "cut-list-not-flagged",
        "session-limit",
        "catalogue",
        " or len(listing.sessions) > len(self.sessions)",
        "",
        case="*/sessions/over",
    ),
    edit(
        "announcements-unbounded",
        "session-limit",
        "catalogue",
        "if uri in self.sessions or len(self.sessions) < self._limits.sessions:",
        "if True:",
        case="*/announced*/over",
    ),
    limit("nine-pages", "page-limit", "pages: int = 10", "pages: int = 9", "pages/at"),
    limit(
        "seventeen-channels",
        "channel-limit",
        "channels: int = 16",
        "channels: int = 17",
        "channels/over",
    ),
    edit(
        "trims-turns",
        "turn-limit",
        "channel",
        'raise Refusal("limit", "the state has too many turns")',
        'del self.state["turns"][: -self._limits.turns]',
        case="*/turns/over",
    ),
    edit(
        "counts-characters",
        "state-limit",
        "protocol",
        'len(text.encode(errors="backslashreplace"))',
        "len(text)",
        case="*/state-bytes/over",
    ),
    limit("no-total", "total-limit", "16 * MIB", "160 * MIB", "host-bytes/over"),
    limit(
        "default-frame-size",
        "frame-limit",
        "frame_bytes: int = 8 * MIB",
        "frame_bytes: int = MIB",
        "frame-bytes/at",
    ),
    limit("unbounded-queue", "queue-limit", "= 128", "= 10**6", "queued-frames/over"),
    edit(
        "no-progress-is-complete",
        "history",
        "lease",
        'History(False, "host-no-progress")',
        "History(True)",
        case="*/stuck*",
    ),
    edit(
        "ceiling-is-complete", "history", "lease", 'History(False, "page-limit")', "History(True)"
    ),
    edit(
        "drops-early-actions",
        "ordered-hydration",
        "channel",
        "self.early.append((envelope, size))",
        "pass",
    ),
]
DISPATCH = [
    edit(
        "one-id-for-a-chat",
        "fresh-turn",
        "lease",
        "turn_id = str(uuid4())",
        "turn_id = self.target.channel[-36:]",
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
        only_generated=True,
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
        "    protocol = ClientProtocol(",
        "    print('connecting to', uri, file=sys.stderr)\n    protocol = ClientProtocol(",
    ),
    edit(
        "quotes-host-error",
        "token-private",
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
MUTANTS = [*DISCOVERY, *CATALOGUE, *AUTHORIZATION, *LIMITS, *DISPATCH, *PRIVACY]
