"""The checks, in an order in which each can rely on those before it."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace

from wiregate.engine.area import Suite
from wiregate.engine.case import Case, Context
from wiregate.engine.catalogue import all_suites, check_bindings
from wiregate.engine.config import Options
from wiregate.engine.connect import REFERENCE, make_context
from wiregate.engine.errors import CannotRun
from wiregate.engine.processes import Command
from wiregate.engine.results import clean
from wiregate.engine.selection import named_suites
from wiregate.live.clock import HALF_VIRTUAL
from wiregate.tools.doctor.clock import ClockFindings, ClockWatch
from wiregate.tools.doctor.ops import check_names, check_pure_ops, check_roles
from wiregate.tools.doctor.pipes import check_pipes, explain_bad_start
from wiregate.tools.doctor.remark import Kind, Say
from wiregate.tools.init.languages import LANGUAGES
from wiregate.tools.needed_ops import role_of


def _cases(suites: Iterable[Suite], context: Context) -> list[Case]:
    present = (suite for suite in suites if suite.part not in context.absent)
    cases = (case for suite in present for case in suite.cases(context.bindings))
    return [case for case in cases if case.part not in context.absent]


def _check_clock(adapter: ClockWatch, say: Say) -> None:
    seen = adapter.seen
    if "clock.advance" not in adapter.ops:
        slow = "cases run in real time, and those of over two minutes are unsupported"
        say("note", "clock", f"it has no clock.advance, so {slow}")
    elif seen.problem:
        say("fix", "clock", seen.problem)
    elif seen.real_timers:
        for timer in seen.real_timers.values():
            say("fix", "clock", f"it is only half virtual: {timer}. {HALF_VIRTUAL}")
    elif seen.real_timers is not None:
        fired = ", and those on the virtual one fire when due" * seen.timer
        say("ok", "clock", f"the cases tried set no timer on the real clock{fired}")
    else:
        if seen.timer:
            say("ok", "clock", "the timers on its virtual clock fire when due")
        advice = "a current kit does, and without it a timer that misses the clock goes unseen"
        say("note", "clock", f"clock.advance reports no real_timers; {advice}")


async def _examine(
    options: Options, command: Command, adapter: ClockWatch, context: Context, say: Say
) -> None:
    chosen, _ = named_suites(options)
    started = time.perf_counter()
    try:
        await adapter.start()
    except CannotRun as error:
        await explain_bad_start(command, 3 * options.timeout, str(error), say)
        for language in LANGUAGES.values():
            if language.prepare and language.command == options.adapter:
                say("note", "start", f"this adapter first needs: {language.prepare}")
        return
    name = f"{adapter.name} {adapter.version}".strip()
    say("ok", "start", f"{name} answered hello in {time.perf_counter() - started:.1f} s")
    say("ok", "flushing", "its reply came while its input was open")
    await adapter.close()  # Two at once might want the same port or file.
    await check_pipes(command, options.timeout, say)
    wanted = _cases(chosen, context)
    check_names(adapter.ops, wanted, say)
    await check_pure_ops(context, say)
    if any(map(role_of, adapter.ops)):
        usable = (suite for suite in all_suites().values() if adapter.ops & set(suite.needs))
        await check_roles(context, wanted + _cases(usable, context), say)
        _check_clock(adapter, say)


async def examine_adapter(options: Options, show: Say) -> None:
    if not (options.adapter or options.reference):
        raise CannotRun("no adapter to check: give --adapter 'CMD', or name one in wiregate.toml")
    command = Command(options.adapter, options.command_folder) if options.adapter else REFERENCE
    seen = ClockFindings()

    def watched(environment: Mapping[str, str] | None = None) -> ClockWatch:
        return ClockWatch(replace(command, environment=environment), options.timeout, seen)

    context = make_context(options, adapter := watched())
    context = replace(context, spawn=watched if context.spawn else None)
    check_bindings(context.bindings)

    def say(kind: Kind, topic: str, text: str) -> None:
        show(kind, topic, clean(text, context.secrets))

    try:
        await _examine(options, command, adapter, context, say)
    finally:
        await adapter.close()
