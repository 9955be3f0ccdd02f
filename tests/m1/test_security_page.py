"""The trace on the security page is what the reference client does."""

import asyncio
import json
import re

import pytest

from tests.m1.rig import KEY, rig
from wiregate.engine.area import SPEC
from wiregate_ref import digest
from wiregate_ref.m1.protocol import APPROVED, PROPOSED, write_time

PAGE = (SPEC / "security.md").read_text(encoding="utf-8")


async def trace(version, delay_ms, stretched_to=None):
    signing = digest.Binding(version)
    action = json.loads(re.search(r"```json\n(.*?)```", PAGE, re.S)[1])
    action["signed_digest"] = digest.sign(json.dumps(action).encode(), KEY.encode(), signing)
    lines = []

    def note(who, text):
        lines.append(f"{write_time(m1.clock.now_ms())[11:16]}  {who:<7} {text}")

    async with rig(signing=signing) as m1:
        await m1.companion.connect(action["session_id"])
        mac = action["signed_digest"][:16]
        note("server", f"sends the proposal, digest {mac}..., and then its approval")
        await m1.wait(delay_ms)
        if stretched_to:
            action["expires_at"] = stretched_to
            note("proxy", f"has held both; delivers them with expires_at {stretched_to}")
        await m1.send(PROPOSED, action)
        await m1.send(APPROVED, {"action_id": action["action_id"]})
        (posted,) = m1.posted()
        ran = f"runs {m1.ran[0]['command']}" if m1.ran else "runs nothing"
        reason = f" ({posted['reason']})" if "reason" in posted else ""
        note("client", f"{ran}; posts {posted['state']}{reason}")
    return "\n".join(lines)


@pytest.mark.parametrize(("version", "ending"), [(1, "posts succeeded"), (2, "(digest)")])
def test_the_page_shows_the_trace(version, ending):
    lines = asyncio.run(trace(version, 6 * 3_600_000, "2030-01-02T00:00:00Z"))
    assert lines.endswith(ending)
    assert f"digest v{version}\n{lines}\n" in PAGE


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("delay_ms", "ending"), [(0, "posts succeeded"), (300_000, "(expiry)")])
def test_unaltered_the_action_runs_until_its_expiry(version, delay_ms, ending):
    assert asyncio.run(trace(version, delay_ms)).endswith(ending)
