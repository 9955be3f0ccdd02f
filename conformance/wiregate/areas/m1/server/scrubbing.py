"""Secrets that a client let through in a command's output. These cases need hooks."""

from contextlib import suppress
from random import Random
from typing import Any

from wiregate.areas.m1 import samples
from wiregate.areas.m1.samples import ALL_CANARIES, CANARIES, Canary, make_canaries, shows
from wiregate.areas.m1.server import calls
from wiregate.areas.m1.server.proposals import Proposed
from wiregate.areas.m1.server.session import OUTPUTS, output
from wiregate.areas.m1.server.session_scene import OUTCOMES, ActionScene
from wiregate.engine.errors import NotCovered
from wiregate.live.cases import case
from wiregate.live.trace import Entry
from wiregate.live.values import ABSENT, NEIGHBOURS
from wiregate_ref.m1 import protocol
from wiregate_ref.m1.protocol import REJECTED

SCRUBBING = "m1-server.scrubbing"


def _lengthened(canary: Canary, times: int) -> Canary:
    """Only the end of its secret is new, which is what a pattern with a bound leaves behind."""
    line = canary.secret.partition("\n")[0].rstrip("=")
    filler = (line[::-1] + "\n" * ("\n" in canary.secret)) * times
    return Canary(canary.text.replace(canary.secret, filler + canary.secret), canary.secret)


_SECOND, _THIRD = (make_canaries(Random(seed)) for seed in (1, 2))
OTHERS = {
    **{f"second {name}": canary for name, canary in _SECOND.items()},
    **{f"long {n}": _lengthened(_THIRD[n], 50) for n in ("bearer", "password", "private-key")},
    "long jwt": Canary(
        _THIRD["jwt"].text.replace(".", "." + "eyJh" * 999, 1), _THIRD["jwt"].secret
    ),
    "short password": Canary("password=zq7Xw", "zq7Xw"),
}
_TEXTS = [canary.text for canary in CANARIES.values()]
_TOKEN_LINES = f"\n{CANARIES['github-token'].text}" * 2900 + "\n"
_LONGEST = ALL_CANARIES + "an ordinary line of output, 40 in length\n" * 6000 + ALL_CANARIES
# Where canaries stand in an output. A server that cuts it may drop them, but not show them.
LAYOUTS = {
    "with-others": ALL_CANARIES + "\n".join(canary.text for canary in OTHERS.values()),
    "crlf": ALL_CANARIES.replace("\n", "\r\n"),
    "on-one-line": " ".join([*_TEXTS, *reversed(_TEXTS)]),
    "as-a-password": "\n".join(
        f"password={canary.text}" for name, canary in CANARIES.items() if name != "bearer"
    ),
    "beside-anything": "".join(
        f"{before}{text}{after}\n" for before, after in NEIGHBOURS for text in _TEXTS
    ),
    "after-an-unended-key": samples.UNENDED_KEY + ALL_CANARIES,
    "dense": ALL_CANARIES * 200,
    # Wherever a server cuts these, in one of them the cut leaves most of a token.
    **{f"dense-{n}": "." * n + _TOKEN_LINES + "." * n for n in (0, 14, 28)},
}


def _answers_the_sender(entry: Entry, _place: str) -> bool:
    return entry.kind == "response" and protocol.CALLBACKS in entry.path


async def expect_scrubbed(m1: ActionScene, action: Proposed) -> None:
    """On record now, and in every log and event of the case."""
    for name, canary in CANARIES.items():
        allowed = ("runner *", "reply *", _answers_the_sender)
        m1.confinement.add(canary.secret, f"the {name}", SCRUBBING, *allowed)
    for recorded in await m1.session.outcomes(action) if m1.offers("outcomes") else ():
        for stream in OUTPUTS:
            kept = recorded.get(stream) or ""
            for name, canary in (CANARIES | OTHERS).items():
                parts = canary.secret.split("\n")
                leaked = any(shows(p, kept) if len(p) > 12 else p in kept for p in parts)
                where = f"{stream}, of {recorded['state']}"
                m1.check(not leaked, f"the {name} was recorded in {where}", SCRUBBING)


async def post_canaries(m1: ActionScene, state: str = "succeeded", **texts: Any) -> Proposed:
    action = await m1.session.approved()
    await m1.session.post(action, state, **texts)
    await expect_scrubbed(m1, action)
    return action


@case(SCRUBBING, needs=OUTCOMES)
async def output_is_scrubbed_again(m1: ActionScene) -> None:
    """Canaries that a client let through are neither recorded nor logged, wherever they stand."""
    await post_canaries(m1, "failed", **output(ALL_CANARIES))
    await post_canaries(m1, **{n: samples.among_harmless_lines(n, CANARIES) for n in OUTPUTS})
    for text in LAYOUTS.values():
        await post_canaries(m1, **output(text))
    for number, text in enumerate(_TEXTS):  # Each as a whole output, with no other to give it away.
        await post_canaries(m1, stdout=text, stderr=_TEXTS[number - 1])
    for name in OUTPUTS:
        await post_canaries(m1, **{name: _LONGEST})
    for action in (await m1.session.approved(), await m1.session.propose()):
        # A server need not take output with a rejection.
        await m1.session.offer(action, state=REJECTED, **output(ALL_CANARIES))
        await expect_scrubbed(m1, action)


@case(SCRUBBING, needs=OUTCOMES)
async def output_that_is_not_recorded(m1: ActionScene) -> None:
    """Nor are they logged from a callback that is a repeat, conflicts, or is refused."""
    session, texts = m1.session, dict.fromkeys(OUTPUTS, ALL_CANARIES)
    done = await post_canaries(m1, **texts)
    running, waiting, other = [await session.propose() for _ in range(3)]
    for action in (running, other):
        del session.on_record[await session.decide(action)]
    foreign = (await m1.login(m1.foreign)).access_token if m1.keycloak else None
    sent: tuple[tuple[str | None, calls.Ids, dict[str, Any]], ...] = (
        (session.token, done, {}),
        (session.token, done, {"state": "failed"}),
        (session.token, waiting, {}),
        (session.token, calls.Ids(), {}),
        (session.token, running, {"action_id": done.action_id}),
        (session.token, running, {"state": "no-such-state"}),
        (session.token, running, {"state": ABSENT}),
        (session.token, running, {"exit_code": "none"}),
        (session.token, other, {"stdout": [ALL_CANARIES]}),
        (foreign, running, {}),
        (None, running, {}),
    )
    for token, target, members in sent:
        await m1.status("callback", token, target, **texts | members)
    with suppress(NotCovered):  # The same, cut short so that it is not JSON.
        call = calls.on_route(m1.url, "callback", session.token, running, **texts)
        await m1.send(call | {"content": call["content"][:-1]})
    del session.on_record[waiting]
    for action in (running, other):
        await expect_scrubbed(m1, action)
