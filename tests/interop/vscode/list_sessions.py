"""Runs beside the real host: the reference client finds it, and reports what it saw as JSON."""

import asyncio
import json
import sys
from dataclasses import asdict
from pathlib import Path

from wiregate_ref.ahp.authorization import Policy, Selection, Target
from wiregate_ref.ahp.client import Client
from wiregate_ref.ahp.discovery import Places, discover, taken
from wiregate_ref.ahp.limits import Limits
from wiregate_ref.clock import SystemClock

PATIENT = Limits(request_timeout_ms=120_000, echo_timeout_ms=120_000)


async def main(user_data):
    policy = Policy(Selection, host_restores=True)
    client = Client(Places(user_data), SystemClock(), policy, PATIENT)
    await client.refresh()
    at_first = asdict(client.diagnostics())
    [host] = client.hosts
    session = await host.create_draft(host.agents[0]["provider"])
    draft = (await client.subscribe(Target(host.id, session))).state()
    lease = await client.subscribe(Target(host.id, session, draft["defaultChat"]))
    ended = asyncio.Event()  # With nobody signed in, a turn ends in an error.
    lease.on_progress = lambda action: action["type"] == "chat/error" and ended.set()
    turn_id = await lease.start_turn("Hello")
    await asyncio.wait_for(ended.wait(), 120)
    await client.refresh()
    seen = {
        "over_a_socket": taken(discover([user_data]))[0].endpoint.path is not None,
        "at_first": at_first,
        "draft": draft["lifecycle"],
        "listed": [summary["resource"] for summary in host.sessions] == [session],
        "turn_kept": [turn["id"] for turn in lease.state()["turns"]] == [turn_id],
    }
    await client.close()
    print(json.dumps(seen))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
