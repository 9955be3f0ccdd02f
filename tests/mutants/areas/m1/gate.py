"""Mistakes in a client's keys and approval gate."""

from tests.mutants.mutant import mutant

GATE, SESSION = "m1.client.gate", "m1.client.session"
CACHE, VERIFIER = "m1.client.key_cache", "m1.client.verifier"
LISTENER = "m1.client.listener"
REFETCH = "return digest.verify(action, await self._fetching.join(self._fetch), signing)"
ON_RECONNECT = "parser = Parser(self._last_event_id)"

MUTANTS = [
    mutant(
        "ttl-taken-for-milliseconds", "m1-keys.cached", CACHE, "ttl_seconds * 1000", "ttl_seconds"
    ),
    mutant(
        "ttl-edge-is-fresh",
        "m1-keys.ttl",
        CACHE,
        "now_ms < self._stale_at_ms",
        "now_ms <= self._stale_at_ms",
    ),
    mutant(
        "fetch-merges-keys",
        "m1-keys.ttl",
        VERIFIER,
        "        self._cache.store(",
        '        keys = self._all = getattr(self, "_all", {}) | keys\n        self._cache.store(',
    ),
    mutant(
        "only-the-active-key",
        "m1-keys.by-kid",
        "m1.messages",
        "in self.keys.items()}",
        "in self.keys.items() if kid == self.active_kid}",
    ),
    mutant(
        "unknown-kid-means-any-key",
        "m1-keys.by-kid",
        VERIFIER,
        REFETCH,
        "keys = await self._fetching.join(self._fetch)\n"
        '        kid = __import__("json").loads(action)["digest_kid"]\n'
        "        return digest.verify(action, {kid: [*keys.values()][-1], **keys}, signing)",
        case="*no-other-key*",
    ),
    mutant(
        "no-refetch",
        "m1-keys.refetch",
        VERIFIER,
        'not in ("unknown-kid", "bad-digest")',
        "not in ()",
    ),
    mutant(
        "refetch-only-for-unknown-kid",
        "m1-keys.refetch",
        VERIFIER,
        '("unknown-kid", "bad-digest")',
        '("unknown-kid",)',
        case="*picked-up*",
    ),
    mutant(
        "no-pause-between-fetches",
        "m1-keys.flood",
        CACHE,
        "FETCH_PAUSE_MS = 10_000",
        "FETCH_PAUSE_MS = 0",
    ),
    mutant(
        "stale-keys-as-fallback",
        "m1-keys.fail-closed",
        VERIFIER,
        "        except Refusal:\n",
        "        except Refusal:\n"
        "            if self._cache._keys:\n"
        "                return self._cache._keys\n",
    ),
    mutant(
        "settings-are-only-a-first-try",
        "m1-keys.settings",
        VERIFIER,
        "        if self._configured:\n",
        '        if __import__("json").loads(action).get("digest_kid") in self._configured:\n',
    ),
    mutant(
        "runs-trimmed-args",
        "approval.runs",
        SESSION,
        "        stdout, stderr = Capture(), Capture()\n",
        "        stdout, stderr = Capture(), Capture()\n"
        "        run.action.args.update({n: v.strip() for n, "
        "v in run.action.args.items() if isinstance(v, str)})\n",
        case="*text",
    ),
    mutant(
        "bad-digest-is-only-logged",
        "approval.digest",
        SESSION,
        "        self._gate.checked(proposal.action_id, verified)",
        "        sent = json.loads(proposal.content)\n"
        '        verified = verified or Verified(sent["action_id"], sent["tool_name"], '
        'sent["args"], "")\n'
        "        self._gate.checked(proposal.action_id, verified)",
    ),
    mutant(
        "expiry-edge-runs",
        "approval.expiry",
        GATE,
        "now_ms >= entry.proposal.expires_at_ms",
        "now_ms > entry.proposal.expires_at_ms",
    ),
    mutant(
        "expiry-checked-only-on-arrival",
        "approval.expiry",
        SESSION,
        "self._gate.verdict(action_id, self._clock.now_ms())",
        'self._gate.verdict(action_id, self.__dict__.setdefault(f"came {action_id}", '
        "self._clock.now_ms()))",
        case="*waiting-for-keys",
    ),
    mutant(
        "unreadable-expiry-never-comes",
        "approval.expiry-format",
        GATE,
        '"expires_at")) or 0',
        '"expires_at")) or 2**50',
    ),
    mutant(
        "offset-ignored",
        "approval.expiry-format",
        "m1.protocol",
        "fromisoformat(text.upper())",
        "fromisoformat(text.upper()).replace(tzinfo=UTC)",
        case="*east",
    ),
    mutant(
        "run-button-approves",
        "approval.requires-decision",
        GATE,
        "entry.demanded = True",
        "entry.approved = True",
        case="*forced*",
    ),
    mutant(
        "approval-id-ignores-case",
        "approval.requires-decision",
        SESSION,
        "fields).action_id",
        "fields).action_id.lower()",
        case="*other-case",
    ),
    mutant(
        "early-approval-is-dropped",
        "approval.any-order",
        GATE,
        "if action_id not in self._settled:",
        "if action_id in self._open:",
    ),
    mutant(
        "last-decision-wins",
        "approval.denial",
        GATE,
        "entry.denied |= not approved",
        "entry.denied = not approved",
    ),
    mutant(
        "forgets-what-ran",
        "approval.at-most-once",
        GATE,
        "        self._settled[action_id] = ",
        "        _ = ",
    ),
    mutant(
        "repeat-updates-the-expiry",
        "approval.conflict",
        GATE,
        "entry.checked, entry.verified = True, None",
        "entry.proposal = proposal",
    ),
    mutant(
        "type-matched-by-prefix",
        "approval.malformed",
        SESSION,
        "binding.own(event.type)",
        "binding.own(event.type[: len(APPROVED)])",
        case="*longer-type",
    ),
    mutant(
        "remembers-ids-for-two-connections",
        "approval.at-most-once",
        LISTENER,
        ON_RECONNECT,
        "settled = self._on_event.__self__._gate._settled\n"
        '            for old in getattr(self, "_before_last", ()):\n'
        "                del settled[old]\n"
        "            self._before_last = set(settled)\n"
        f"            {ON_RECONNECT}",
        case="*replay-much-later",
    ),
]
