"""The reference passes, and so do clients that use the freedom which the rules leave."""

import pytest

from tests.mutants.hunt import cases_of, hunt
from tests.mutants.mutant import find_mutant, mutant
from tests.support.adapters import in_real_time
from tests.support.cli import command_line


@pytest.mark.slow
def test_the_reference_passes_both_profiles(wiregate):
    profiles = ("--profile", "remote-client", "--profile", "app-server")
    live = ("--case", "remote-*", "--case", "app-server/*")

    outcome = wiregate("run", "--reference", "--strict", "--timeout", 30, *profiles, *live)

    assert outcome.status == 0, outcome.text
    assert len(outcome.results("pass")) == len(outcome.results()) >= 80


def test_the_binding_extends_the_allowlist_and_the_report_says_so(wiregate, tmp_path):
    (tmp_path / "wiregate.toml").write_text('[binding.retry]\nextra_methods = ["thread/read"]\n')
    cases = ("--case", "remote-retry/binding-*", "--case", "remote-retry/*/other-reads")

    outcome = wiregate("run", "--reference", "--strict", *cases)

    assert outcome.status == 0, outcome.text
    assert any("extra_methods" in note for note in outcome.report["notes"])


def test_a_client_that_ignores_the_binding_fails(wiregate, tmp_path):
    (tmp_path / "wiregate.toml").write_text('[binding.retry]\nextra_methods = ["thread/read"]\n')
    fixed = mutant("fixed", "", "remote.channel", ", self._services.retry_binding", "")

    outcome = wiregate(
        "run", "--adapter", command_line(*fixed.command()), "--case", "remote-retry/binding-*"
    )

    assert [result["broken"] for result in outcome.results("fail")] == ["remote-retry.overload"]


def test_cases_run_without_a_virtual_clock(wiregate):
    adapter = in_real_time("remote")
    quick = (
        "remote-retry/waits-follow-the-jitter/shortest",
        "remote-retry/ended-during-a-wait/connect",
        "remote-startup/cancelled-attempt/initialize",
        "remote-health/both-routes-at-once/ws",
        "remote-retry/generated/calls-*",
    )

    outcome = wiregate(
        "run", "--adapter", adapter, *(w for case in quick for w in ("--case", case))
    )

    assert sorted(result["status"] for result in outcome.results()) == [
        *["pass"] * 4,
        "unsupported",
    ], outcome.text


def variant(*edits):
    first, *more = ((f"remote.{module}", old, new) for module, old, new in edits)
    return mutant("variant", "", *first, also=more)


OTHERWISE = {
    "reads-null-as-an-empty-object": (
        "remote-retry/any-result",
        variant(("rpc", "kind, value)", "kind, {} if value is None else value)")),
    ),
    "gives-no-name-in-its-status": (
        "remote-health/healthy",
        variant(
            ("client", "name=name, fingerprint=fingerprint", "fingerprint=fingerprint"),
            ("workbench", "status.name == name", "getattr(self._client.target, 'name', 0) == name"),
        ),
    ),
    "says-close-and-then-aborts": (
        "remote-watchdog/two-silent remote-startup/server-answers",
        variant(
            (
                "transports",
                "        self._socket.transport.abort()",
                "        if self._socket.state.name == 'OPEN':\n"
                "            self._socket.protocol.send_close(1000), self._socket.send_data()\n"
                "        asyncio.get_running_loop().call_later(0.3, self._socket.transport.abort)",
            )
        ),
    ),
    "keeps-a-connection-ready": (
        "remote-route/generated remote-route/exempt remote-route/environment",
        variant(
            (
                "transports",
                "    connected = await network.open(route)\n",
                "    pool = vars(network).setdefault('pool', {})\n"
                "    connected = pool.pop(route, None)\n"
                "    if not connected and not endpoint.secure:\n"
                "        pool[route] = await network.open(route)\n"
                "    connected = connected or await network.open(route)\n",
            )
        ),
    ),
    "polls-and-counts-from-the-timeout": (
        "remote-watchdog",
        variant(
            (
                "watchdog",
                "self._probes, self.due_ms = 0, now_ms + IDLE_MS",
                "start = self.due_ms if self._probes and not self.answered else now_ms\n"
                "        self._probes, self.due_ms = 0, start + IDLE_MS",
            ),
            (
                "channel",
                "            self._watchdog.heard(",
                "            number = getattr(message, 'id', None)\n"
                "            self._watchdog.answered = number in self._calls.waiting\n"
                "            self._watchdog.heard(",
            ),
            ("channel", "self._watchdog.due_ms - self._clock.monotonic_ms())", "1000)"),
        ),
    ),
    "closes-on-junk": (
        "remote-watchdog/noise remote-watchdog/generated/silence remote-redaction/echo",
        variant(
            (
                "channel",
                'self._services.log("skipped a message that is not JSON-RPC")',
                "self.close()",
            )
        ),
    ),
    "closes-on-a-malformed-reply": (
        "remote-retry/malformed remote-retry/generated",
        variant(
            (
                "channel",
                'raise Failure("malformed")',
                'self.close()\n            raise Failure("closed")',
            )
        ),
    ),
    "ignores-a-malformed-reply": (
        "remote-retry/malformed remote-retry/generated",
        variant(
            ("channel", "if waiting and not", 'if message.kind != "malformed" and waiting and not')
        ),
    ),
    "queues-connects-and-names-its-ids": (
        "remote-startup/connect- remote-startup/while-it-waits "
        "remote-retry/other-messages remote-retry/late-reply",
        variant(
            (
                "client",
                "        self._retire()\n        self.target",
                "        if self._live and self._live.attempt:\n"
                "            await asyncio.wait([self._live.attempt])\n"
                "        self.disconnect()\n        self.target",
            ),
            (
                "channel",
                "        self._closed = asyncio.Event()",
                "        self._calls._ids = map('call-{}'.format, range(9999))\n"
                "        self._closed = asyncio.Event()",
            ),
        ),
    ),
    "newer-check-replaces-the-older": (
        "remote-health/second-check remote-health/generated",
        variant(
            ("workbench", "if self._checking == asked:", "if False:"),
            (
                "workbench",
                "        asked = self._question(name)",
                "        self._selections += 1\n"
                "        if older := getattr(self, 'task', None):\n            older.cancel()\n"
                "        asked = self._question(name)",
            ),
            (
                "workbench",
                "health = await check_health(self._services, check_endpoint(profile.url))",
                "import asyncio\n"
                "            work = check_health(self._services, check_endpoint(profile.url))\n"
                "            task = self.task = asyncio.create_task(work)\n"
                "            await asyncio.wait([task])\n"
                "            health = task.cancelled() or task.result()",
            ),
        ),
    ),
}


@pytest.mark.parametrize("name", OTHERWISE)
@pytest.mark.slow
def test_a_client_that_chooses_otherwise_passes(name):
    prefixes, client = OTHERWISE[name]
    cases = [case for case in cases_of("remote") if case.id.startswith(tuple(prefixes.split()))]

    seen = hunt(client, cases, lambda result: result.status != "pass", patience=20)

    assert (len(seen), seen[-1].status) == (len(cases), "pass"), seen[-1]


def test_dropping_the_data_of_an_error_that_was_never_retried_only_warns():
    client = find_mutant("remote", "keeps-data-only-of-an-overload")
    cases = [case for case in cases_of("remote") if "other-error" in case.id]

    assert {result.status for result in hunt(client, cases, lambda _: False)} == {"pass", "warn"}
