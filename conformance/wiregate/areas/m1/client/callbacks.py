"""Outcomes."""

from wiregate.areas.m1.client.account_scene import PAUSE_MS, RETRY_MS, client_ops
from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.redaction import plant
from wiregate.areas.m1.client.scene import Ending, M1Scene
from wiregate.live.answers import OUTAGES
from wiregate.live.cases import case

ENDINGS = {
    "success": Ending("one\n  two\n", "a warning\n"),
    "failure": Ending("", "no such file\n", exit_code=2),
    "silent": Ending(""),
    "no-final-newline": Ending("first\nlast", "oops"),
    "cut-characters": Ending("é € \U0001f600\n", "ü €\n", chunk_bytes=1),
    "long": Ending("line of output.\n" * 4096, "line of errors.\n" * 4096, chunk_bytes=4096),
}
NO_SECRETS = "enter a password\nkey-1 AKIA ghp_ www.example.com\nhttps://example.com:8443/a?b=c\n"
ODD_ENDINGS = (
    Ending("\r\n half \r\n\r\n", " \n", exit_code=-9),
    Ending("\ufeffa\x00\x1b[0m\u2028e\u0301\n", "\ufeff\tb\r", exit_code=256),
    Ending("", "", exit_code=0xC0000005),
    Ending(NO_SECRETS, "commit 3f786850e387550fdab836ed7e6dc881de23001b\n"),
)
ODD_IDS = {
    "slash": "a/b",
    "traversal": "../../chat",
    "query": "a?b=c#d",
    "percent": "a%2Fb",
    "space-and-accent": "a é+b",
}


@case("callback.outcome", each=ENDINGS)
async def outcome_is_posted(m1: M1Scene, ending: Ending) -> None:
    """The state, the exit code and both streams arrive as they were."""
    await m1.expect_runs(m1.offer(ending=ending))


@case("callback.outcome")
async def odd_outcomes(m1: M1Scene) -> None:
    """So do signals, wide exit codes, marks, controls, and text that only resembles a secret."""
    for ending in ODD_ENDINGS:
        await m1.expect_runs(m1.offer(ending=ending))
    # Bytes that are not UTF-8 lose neither the outcome nor the text beside them.
    ending = Ending("before\n\udcff\udcc3\x00\nafter\n\udce2", "\udc80", 3, verbatim=False)
    callback = await m1.expect_runs(m1.offer(ending=ending))
    m1.equal(callback.exit_code, 3, "exit_code")
    m1.check({"before", "after"} <= set((callback.stdout or "").split()), "the text is gone")


@case("callback.path", each=ODD_IDS)
async def execution_id_is_one_segment(m1: M1Scene, execution_id: str) -> None:
    """An odd id is encoded, once: in an outcome, in a rejection, and when one is resent."""
    m1.agents.broken[Route.CHAT] = m1.agents.read_callback
    await m1.expect_runs(m1.offer(m1.action(execution_id=execution_id)))
    m1.agents.once[Route.CALLBACK].append(OUTAGES["5xx"])
    await m1.outcome(m1.offer(m1.action(-1000, execution_id=f"{execution_id}2")), RETRY_MS)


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
    await m1.stored()
    for number, action in reversed(list(enumerate(running))):
        end = f"end of {number}"
        m1.endings[action.id] = Ending(end, end, exit_code=number, verbatim=False)
        callback = await m1.expect_runs(action)
        m1.equal(callback.exit_code, number, f"exit_code of {action}")
        for text in (callback.stdout or "", callback.stderr or ""):
            lines = [line for line in text.splitlines() if line.startswith(("0 ", "1 ", "end of"))]
            m1.equal(lines, [f"{number} €", f"end of {number}"], f"output of {action}")
    m1.endings.clear()
