from tests.mutants.mutant import editor

edit = editor("ahp", "ahp-mocha")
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
        "any-pipe-is-local",
        "loopback-spelling",
        "registry",
        "return own_pipe or not",
        'return "pipe" in path or not',
    ),
    edit(
        "short-loopback",
        "loopback-canonical",
        "registry",
        "return is_loopback_host(self.host)",
        'return self.host == "127.1" or is_loopback_host(self.host)',
    ),
    edit(
        "library-connect",
        "no-redirect",
        "connection",
        "await open_websocket(url, limits.frame_bytes, over=path, max_queue=4)",
        "await __import__('websockets').connect(url, proxy=None)",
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
        'rpc.RpcError(Code.PERMISSION_DENIED, "Declined").reply(message.id)',
        'rpc.Reply(message.id, {"result": {}})',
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
MUTANTS = [*DISCOVERY, *CATALOGUE, *LIMITS]
