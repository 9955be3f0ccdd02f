"""Hard ids and the pure suites' vectors, through the live path, which may use other code."""

import json
from contextlib import suppress
from functools import cache

from wiregate.areas.m1.client.account_scene import RETRY_MS
from wiregate.areas.m1.client.actions import Action
from wiregate.areas.m1.client.scene import IdleScene, M1Scene
from wiregate.engine.rules import highest_level
from wiregate.engine.vectors import Vector, join_bytes, load_vectors
from wiregate.live import values
from wiregate.live.cases import case
from wiregate_ref.m1.protocol import PROPOSED
from wiregate_ref.refusal import Refusal

MAX_VECTOR_BYTES = 400
MAX_VECTOR_BRACKETS = 20


@case("approval.requires-decision", "approval.runs", "approval.at-most-once", "callback.path")
async def hard_ids(m1: M1Scene) -> None:
    """Whatever its ids, an action waits for its approval, runs once, and is reported.

    An approval, or a verdict, for one id is none for an id that a careless key confuses with it.
    """
    pairs = [(f"{n}:{one}", f"{n}:{other}") for n, (one, other) in enumerate(values.COLLIDING)]
    firsts, seconds = zip(*pairs, ("2", "02"), strict=True)
    for names in ((*values.WILD_IDS, *firsts), seconds):
        actions = [m1.propose(m1.action(action_id=name, execution_id=name)) for name in names]
        await m1.barrier()
        for action in actions:  # One by one, beside others whose ids differ only a little.
            m1.approve(action)
            await m1.expect_runs(action, rule="approval.runs")
        m1.offer_at_once(actions)


def _text(vector: Vector, param: str) -> str:
    """Empty for one that is large, or that no stream can carry."""
    data = join_bytes(vector.params[param]["$bytes"])
    if len(data) <= MAX_VECTOR_BYTES and sum(map(data.count, b"[{")) <= MAX_VECTOR_BRACKETS:
        with suppress(UnicodeDecodeError):
            return data.decode()
    return ""


def _args(vector: Vector) -> str:
    """As the vector spells them."""
    after = _text(vector, "action_b64").partition('"args":')[2].lstrip()
    with suppress(ValueError):
        return after[: json.JSONDecoder().raw_decode(after)[1]]
    return ""


@cache
def sound_args() -> list[str]:
    """What every verifier has to accept, as one list for each rule."""
    groups: dict[str, list[str]] = {}
    for name, read in (("canonical-json", lambda v: _text(v, "json_b64")), ("digest", _args)):
        for vector in load_vectors(name).values():
            owed = vector.ok is not None and not vector.refusal_breaks
            if owed and highest_level([vector.rule]) == "MUST" and (text := read(vector)):
                groups.setdefault(vector.rule, []).append(text)
    return [f"[{','.join(dict.fromkeys(texts))}]" for texts in groups.values()]


@cache
def altered_args() -> list[tuple[str, str]]:
    """Args that were signed, and others that a careless verifier takes for them."""
    vectors = load_vectors("digest")
    pairs = dict.fromkeys(
        (_args(vectors[vector.twin]), _args(vector))
        for vector in vectors.values()
        if vector.twin and highest_level([vector.rule]) == "MUST"
    )
    return [(signed, sent) for signed, sent in pairs if signed and sent and signed != sent]


def offer_spelled(m1: IdleScene, signed: str, sent: str) -> Action:
    # As doubles, since that is what both sides sign.
    action = m1.action(plain=True, args={"v": json.loads(signed, parse_int=float)})
    data = m1.feed.data(action.altered(args=action.fields["args"] | {"v": "SENT"}).fields)
    m1.feed.send(PROPOSED, data.replace('"SENT"', sent))
    m1.approve(action)
    return action


@case("approval.runs")
async def vectors_that_verify(m1: M1Scene) -> None:
    """The args of the pure suites' valid vectors run, spelled as they are there."""
    for args in sound_args():
        await m1.expect_runs(offer_spelled(m1, args, args))


@case("approval.digest")
async def vectors_that_were_altered(m1: IdleScene) -> None:
    """Where a digest vector's args differ from its twin's, nothing runs but what was signed."""
    await m1.start(hmac_keys=m1.signer.bootstrap()["keys"])  # So that no refetch has to be awaited.
    unreadable = [("0", text) for text in ("9" * 5000, '"\\ud800"', "NaN")]
    for signed, sent in (*altered_args(), *unreadable):
        with suppress(Refusal):  # A twin whose args cannot be signed shows nothing.
            offer_spelled(m1, signed, sent)
    await m1.barrier(RETRY_MS)
