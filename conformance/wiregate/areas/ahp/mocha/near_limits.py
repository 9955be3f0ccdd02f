"""The checks of `limits` and `sizes`, at generated distances from each bound."""

from hypothesis import strategies as st

from wiregate.areas.ahp.client_scene import ops
from wiregate.areas.ahp.mocha import history, limits, sizes
from wiregate.areas.ahp.mocha.scene import LeaseScene
from wiregate.engine.errors import CannotRun
from wiregate.live.sampled import sampled
from wiregate.live.scene import blaming

_SMALL = (
    *(limits.hosts, limits.sessions, limits.announced_sessions, limits.pages, limits.channels),
    *(sizes.turns, sizes.growing_turns, sizes.queued_frames, history.history_pages),
)
_LARGE = (sizes.state_bytes, sizes.host_bytes, sizes.frame_bytes, sizes.queued_bytes)
_CASES = {each.script.__name__: each for each in (*_SMALL, *_LARGE)}


def _values(large: bool) -> st.SearchStrategy[tuple[str, int]]:
    names = st.sampled_from(list(_CASES)[: None if large else len(_SMALL)])
    return st.tuples(names, st.sampled_from([1, 0, 3, -2]))


@sampled(
    *dict.fromkeys(case.rules[0] for case in _CASES.values()),
    values=_values,
    examples=3,
    needs=ops("history"),
)
async def near_limits(ahp: LeaseScene, value: tuple[str, int]) -> None:
    """Any bound, from a little under it to a little over."""
    name, excess = value
    if name not in _CASES or abs(excess) > 3:
        raise CannotRun("the saved input names no limit, or is too far from it")
    with blaming(_CASES[name].rules[0]):
        await _CASES[name](ahp, excess)
