from tests.mutants.mutant import editor

edit = editor("ahp", "ahp-mocha")
AUTH = "authorization"
INSPECT = "        await grant.inspect(self._clock, self.limits.policy_timeout_ms)\n"
GRANT = "grant = Grant(self.policy, target,"
ALLOW_ALL = "Policy(lambda t: Selection(t), host_restores=True)"
IMPORT_SELECTION = (
    "client",
    "import Grant, Policy, Target",
    "import Grant, Policy, Selection, Target",
)

MUTANTS = [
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
        "if self._held and self.target.chat",
        "if False and self.target.chat",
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
        "                self.check()\n                self._held",
        "                self._held",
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
