"""Outcomes."""

from wiregate.areas.m1.client.account_scene import PAUSE_MS, client_ops
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.redaction import plant
from wiregate.areas.m1.client.scene import Ending, IdleScene, M1Scene
from wiregate.live.cases import case
from wiregate_ref.m1.messages import Callback

ENDINGS = {
    "success": Ending("one\n  two\n", "a warning\n"),
    "failure": Ending("", "no such file\n", exit_code=2),
    "killed": Ending("\r\n half \r\n\r\n", " \n", exit_code=-9),
    "marks-and-controls": Ending("\ufeffa\x00\x1b[0m\u2028\n", "\ufeff\tb\r"),
    "silent": Ending(""),
    "windows-status": Ending("", "", exit_code=0xC0000005),
    "no-final-newline": Ending("first\nlast", "oops"),
    "cut-characters": Ending("é € \U0001f600\n", "ü €\n", chunk_bytes=1),
    "long": Ending("a line of output\n" * 3500, chunk_bytes=4096),
}
ODD_IDS = {
    "slash": "a/b",
    "traversal": "../../chat",
    "query": "a?b=c#d",
    "percent": "a%2Fb",
    "space-and-accent": "a é+b",
}


def check_outcome(m1: IdleScene, callback: Callback, ending: Ending) -> None:
    rule = "callback.outcome"
    m1.equal(callback.state, "failed" if ending.exit_code else "succeeded", "state", rule)
    m1.equal(callback.exit_code, ending.exit_code, "exit_code", rule)
    m1.equal(callback.stdout or "", ending.stdout, "stdout", rule)
    m1.equal(callback.stderr or "", ending.stderr, "stderr", rule)


@case("callback.outcome", each=ENDINGS)
async def outcome_is_posted(m1: M1Scene, ending: Ending) -> None:
    """The state, the exit code and both streams arrive as they were."""
    check_outcome(m1, await m1.expect_runs(m1.offer(ending=ending)), ending)


@case("callback.path", each=ODD_IDS)
async def execution_id_is_one_segment(m1: M1Scene, execution_id: str) -> None:
    """An odd id is encoded, so the callback stays on its route."""
    m1.agents.broken[Route.CHAT] = m1.agents.read_callback
    await m1.expect_runs(m1.offer(m1.action(execution_id=execution_id)))


@case("callback.outcome", "callback.redaction", needs=client_ops("output"))
async def output_of_two_commands_interleaves(m1: M1Scene) -> None:
    """Each callback has its own command's output, though secrets and characters were cut."""
    actions = [m1.action() for _ in range(2)]
    m1.endings |= dict.fromkeys(action.id for action in actions)
    for action in actions:
        m1.offer(action)
    await m1.expect_started(actions[0])
    await m1.perhaps(lambda: actions[1].id in m1.runs, PAUSE_MS)  # It may run one at a time.
    running = [action for action in actions if action.id in m1.runs]
    tokens = [plant(m1)["github-token"].text for _ in running]
    for step in range(3):
        for number, (action, token) in enumerate(zip(running, tokens, strict=True)):
            piece = (f"{number} \udce2\udc82", f"\udcac\n{token[:9]}", f"{token[9:]}\n")[step]
            await m1.client.call("output", **m1.runs[action.id], **Ending(piece, piece).streams)
        await m1.pass_time(2000, 10)  # Output that is flushed on a timer is cut there.
    for number, action in reversed(list(enumerate(running))):
        m1.endings[action.id] = Ending(f"end of {number}", f"end of {number}", exit_code=number)
        callback = await m1.expect_runs(action)
        m1.equal(callback.exit_code, number, f"exit_code of {action}")
        for text in (callback.stdout or "", callback.stderr or ""):
            lines = [line for line in text.splitlines() if line.startswith(("0 ", "1 ", "end of"))]
            m1.equal(lines, [f"{number} €", f"end of {number}"], f"output of {action}")
    m1.endings.clear()


@case("callback.outcome")
async def output_that_is_not_text(m1: M1Scene) -> None:
    """Bytes that are not UTF-8 lose neither the outcome nor the text beside them."""
    ending = Ending("before\n\udcff\udcc3\x00\nafter\n\udce2", "\udc80", exit_code=3)
    callback = await m1.expect_runs(m1.offer(ending=ending))
    m1.equal(callback.exit_code, 3, "exit_code")
    m1.check({"before", "after"} <= set((callback.stdout or "").split()), "the text is gone")
