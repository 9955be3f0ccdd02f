"""Servers that keep the rules in other ways than the reference must not fail."""

import pytest

from tests.mutants.mutant import mutant
from tests.support.cli import command_line

APP, AGENTS, SUBJECT = "m1.server.app", "m1.server.agents", "m1.server.subject"
TYPE_CHECK, CALLER = '"type": claims', '        scheme, _, token = request.headers.get("auth'
DRAFT = "        action = self.keyring.sign(\n"
RESUMED = "        return StreamingResponse("
DECIDE = "        execution.approved |= approved"
NO_EXECUTION = 'raise Refusal("not_found", "there is no such execution")'

EXCHANGE = "        grant, tokens = await self._grant(request)"
SLOWLY = (
    "        from wiregate_ref.clock import sleep\n        await sleep(self._agents.clock, 50)\n"
)

DESIGNS = {
    "slows-each-exchange-on-its-clock": [(APP, EXCHANGE, SLOWLY + EXCHANGE)],
    "checks-aud": [(SUBJECT, TYPE_CHECK, f'"aud": "account" in (aud or ""), {TYPE_CHECK}')],
    "needs-tenants-to-be-uuids": [(SUBJECT, 'and tenant != ""', "and len(tenant) == 36")],
    "needs-a-command": [
        (AGENTS, DRAFT, f'        if "command" not in args: raise Refusal("bad", "")\n{DRAFT}')
    ],
    "takes-nothing-but-a-command-and-adds-a-default": [
        (
            AGENTS,
            DRAFT,
            '        if set(args) != {"command"}: raise Refusal("bad", "")\n'
            f'        args = args | {{"timeout_s": 30}}\n{DRAFT}',
        )
    ],
    "answers-a-repeat-with-409": [(AGENTS, "earlier.state != callback.state for", "True for")],
    "has-five-minutes-of-leeway": [(SUBJECT, "SECONDS = 30", "SECONDS = 300")],
    "sends-no-denial": [
        (AGENTS, "self.publish(execution.session,", "approved and self.publish(execution.session,")
    ],
    "keeps-the-jwks-for-ten-minutes": [
        ("m1.server.jwks", "PAUSE_MS = 10_000", "PAUSE_MS = 600_000")
    ],
    "gives-another-tenant-an-empty-session-of-that-name": [
        (
            AGENTS,
            'raise Refusal("not_found", "there is no such session")',
            "return Session(session_id, who.tenant)",
        )
    ],
    "acknowledges-callbacks-that-it-drops": [(AGENTS, NO_EXECUTION, "return")],
    "gives-events-no-ids": [
        (AGENTS, "frame(str(len(session.frames) + 1),", 'frame("",'),
    ],
    "ends-a-stream-after-each-large-write": [
        (
            APP,
            "            await grown.wait()",
            "            if len(unsent) > 200: return\n            await grown.wait()",
        )
    ],
    "times-its-fetch-on-the-real-clock": [
        ("m1.server.jwks", "deadline(self._clock, FETCH_MS)", "asyncio.timeout(2)")
    ],
    "drops-events-that-a-resume-acknowledges": [
        (APP, RESUMED, f'        session.frames[:position] = [b":\\n"] * position\n{RESUMED}')
    ],
    "has-a-hook-that-raises-on-a-decision-that-it-declines": [
        (
            AGENTS,
            DECIDE,
            '        if execution.outcomes or hasattr(execution, "decided"): raise ValueError()\n'
            f"        execution.decided = True\n{DECIDE}",
        )
    ],
    "logs-every-url": [
        (APP, CALLER, f'        print(request.url, file=__import__("sys").stderr)\n{CALLER}')
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", DESIGNS)
def test_it_conforms(wiregate, name):
    first, *rest = DESIGNS[name]
    adapter = command_line(*mutant(name, "", *first, also=rest).command())
    selection = ("--profile", "m1-server", "--case", "m1-*")
    run = wiregate("run", "--adapter", adapter, *selection, "--timeout", "30")
    assert run.status == 0, run.text


@pytest.mark.slow
def test_the_binding_gives_a_server_its_own_audience_tenants_and_tool(wiregate, tmp_path):
    (tmp_path / "wiregate.toml").write_text(
        '[binding.m1]\naudience = "m1-agents"\ntenants = ["north", "south"]\n'
        'sample_tool = "read_file"\nsample_args = {path = "a.txt"}\n'
    )
    only_that = (
        '        if tool_name != "read_file" or "path" not in args: raise Refusal("bad", "")\n'
    )
    known = (SUBJECT, 'and tenant != ""', 'and tenant in ("north", "south")')
    adapter = command_line(
        *mutant("", "", AGENTS, DRAFT, only_that + DRAFT, also=[known]).command()
    )
    selection = ("--profile", "m1-server", "--case", "m1-*")
    run = wiregate("run", "--adapter", adapter, *selection, "--strict", "--timeout", "30")
    assert run.status == 0, run.text
