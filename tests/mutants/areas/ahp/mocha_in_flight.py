"""Mistakes that show only beside a neighbour, after a past, or while something is in flight."""

from tests.mutants.mutant import editor

edit = editor("ahp", "ahp-mocha")
RECEIVES = "            if channel := self._channels.get("
GIVES_UP = "            self.release(uri)\n            raise\n"
AUTH = "authorization"

# fmt: off
MUTANTS = [
    edit("hosts-share-one-counter", "independent", "remote", RECEIVES,
         '            if params["serverSeq"] <= getattr(self.limits, "seen", -1):\n'
         "                return\n"
         '            object.__setattr__(self.limits, "seen", params["serverSeq"])\n' + RECEIVES,
         case="*/interrupted/*"),
    edit("hosts-share-their-channels", "independent", "remote",
         "self._hydrated: dict[str, asyncio.Future[Any]] = {}",
         "self._channels, self._hydrated = vars(limits).setdefault('kept', (self._channels, {}))",
         case="*/same-uris*"),
    edit("failed-subscribe-keeps-its-slot", "channel-limit", "remote", GIVES_UP,
         "            raise\n", case="*/failed-leases/*"),
    edit("slot-is-counted-late", "channel-limit", "remote", "len(self._holders) >=",
         "sum(each.done() for each in self._hydrated.values()) >=", case="*/channels/over"),
    edit("refused-chat-keeps-its-session", "closing-a-lease", "lease",
         "            self.close()\n            raise\n", "            raise\n",
         case="*/interrupted/*"),
    edit("withdrawn-host-stays", "no-orphans", "client", "entry not in entries or ", ""),
    edit("second-lease-does-not-wait", "ordered-hydration", "remote",
         "            await asyncio.shield(self._hydrated[uri])\n",
         "            if self._holders[uri] == 1:\n"
         "                await self._hydrated[uri]\n", case="*/second-lease"),
    edit("newcomers-evict", "same-hosts", "client", "(entry not in self._hosts, entry.identity)",
         "entry.identity", ("client", "            self._failures.clear()\n",
          "            for entry in self._hosts.keys() - chosen:\n"
          "                self._hosts.pop(entry).connection.close()\n")),
    edit("failed-hosts-keep-their-places", "places-refilled", "client", "while waiting and (free",
         "while False and (free"),
    edit("closed-twice-counts-twice", "closing-a-lease", "lease",
         "        while self._held:\n            channel = self._held.pop()\n",
         "        for channel in self._held:\n"),
    edit("refresh-outlives-the-client", "closing-the-client", "client",
         "            task.cancel()\n", "            pass\n", case="*/handshake/shutdown"),
    edit("timer-outlives-the-client", "closing-the-client", "client",
         "            self._timer.cancel()\n", "            pass\n", case="*/shutdown"),
    edit("only-higher-revisions-void", "revoked-lease", AUTH, "self._current() != self._revisions",
         "self._current() > self._revisions", case="*/revoked-lease/*"),
    edit("cancel-needs-no-selection", "revoked-lease", "lease",
         "        self.check()\n        if self._grant.policy",
         '        if action["type"] != "chat/turnCancelled":\n'
         "            self.check()\n        if self._grant.policy",
         ("lease", "        turn = self._active_turn()\n",
          '        turn = self._held[-1].state.get("activeTurn")\n')),
    edit("scope-by-prefix", "selected", AUTH, "if selection.target != target:",
         "if selection.target != target and not (selection.target.host == target.host and "
         "target.channel[:-1] == selection.target.channel):", case="*/every-denial/*"),
    edit("restoration-stands-for-unknown", "inspector-wins", AUTH,
         "        except Exception:\n            return ",
         "        except Exception:\n            return None if self.policy.host_restores else "),
    edit("evidence-is-kept", "ready", "client",
         "        await grant.inspect(self._clock, self.limits.policy_timeout_ms)\n",
         '        if target not in vars(self).setdefault("ready", set()):\n'
         "            await grant.inspect(self._clock, self.limits.policy_timeout_ms)\n"
         "        self.ready.add(target)\n", case="*/every-denial/*"),
    edit("partial-for-ever", "page-limit", "catalogue", "self.partial = listing.partial or",
         "self.partial = self.partial or listing.partial or"),
    edit("loaded-turns-are-not-counted", "turn-limit", "channel",
         "        self._check_limits()\n        if shown",
         '        if envelope["action"]["type"] != "chat/turnsLoaded":\n'
         "            self._check_limits()\n        if shown", case="*/one-turn-too-many/*"),
    edit("quotes-the-rejection", "diagnostics-private", "remote", '"the host rejected the action"',
         'envelope["rejectionReason"]', case="*/turn-echo/host-refuses"),
    edit("logs-the-prompt-in-base64", "diagnostics-private", "lease",
         "        turn_id = str(uuid4())\n",
         "        print(base64.b64encode(text.encode()), file=__import__('sys').stderr)\n"
         "        turn_id = str(uuid4())\n", case="*/three-turns"),
    edit("removed-chat-lives-on", "removed-chat", "lease", "if self._held and self.target.chat",
         "if len(self._held) == 1 and self.target.chat"),
    edit("turn-error-keeps-the-token", "token-private", "connection",
         'frame.replace(spelling, "[token]")', "frame", case="*/host-repeats*"),
    edit("snapshot-clears-every-queue", "ordered-hydration", "remote",
         '            channel.hydrate(result["snapshot"])\n',
         '            channel.hydrate(result["snapshot"])\n'
         "            [each.early.clear() for each in self._channels.values()]\n",
         case="*/neighbours-read"),
    edit("void-lease-revives", "revoked-lease", AUTH, "        try:\n            if not self._void",
         "        self._void = None\n        try:\n            if not self._void",
         case="*/revoked-lease/*"),
    edit("session-alone-needs-no-evidence", "ready", AUTH, "for target in self.target.with_parent:",
         "for target in self.target.with_parent * bool(self.target.chat):",
         case="*/every-denial/*"),
]
# fmt: on
