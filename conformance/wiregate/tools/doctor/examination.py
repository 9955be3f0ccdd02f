"""The checks, in an order in which each can rely on those before it."""

import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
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
from wiregate.tools.doctor.clock import ClockWatch, Sightings
from wiregate.tools.doctor.ops import check_names, check_pure_ops, check_roles
from wiregate.tools.doctor.pipes import check_pipes, explain_bad_start
from wiregate.tools.doctor.remark import Remark
from wiregate.tools.init.languages import LANGUAGES
from wiregate.tools.needed_ops import role_of


def _cases(suites: Iterable[Suite], context: Context) -> list[Case]:
    present = (suite for suite in suites if suite.part not in context.absent)
    cases = (case for suite in present for case in suite.cases(context.bindings))
    return [case for case in cases if case.part not in context.absent]


def _check_clock(adapter: ClockWatch) -> Iterator[Remark]:
    seen = adapter.seen
    if "clock.advance" not in adapter.ops:
        slow = "cases run in real time, and those of over two minutes are unsupported"
        yield Remark("note", "clock", f"it has no clock.advance, so {slow}")
    elif seen.problem:
        yield Remark("fix", "clock", seen.problem)
    elif seen.real_timers:
        for timer in seen.real_timers.values():
            yield Remark("fix", "clock", f"it is only half virtual: {timer}. {HALF_VIRTUAL}")
    elif seen.real_timers is not None:
        fired = ", and those on the virtual one fire when due" * seen.timer
        yield Remark("ok", "clock", f"the cases tried set no timer on the real clock{fired}")
    else:
        if seen.timer:
            yield Remark("ok", "clock", "the timers on its virtual clock fire when due")
        advice = "a current kit does, and without it a timer that misses the clock goes unseen"
        yield Remark("note", "clock", f"clock.advance reports no real_timers; {advice}")


async def _remarks(
    options: Options, command: Command, adapter: ClockWatch, context: Context
) -> AsyncIterator[Remark]:
    chosen, _ = named_suites(options)
    started = time.perf_counter()
    try:
        await adapter.start()
    except CannotRun as error:
        for remark in await explain_bad_start(command, 3 * options.timeout, str(error)):
            yield remark
        for language in LANGUAGES.values():
            if language.prepare and language.command == options.adapter:
                yield Remark("note", "start", f"this adapter first needs: {language.prepare}")
        return
    name = f"{adapter.name} {adapter.version}".strip()
    yield Remark("ok", "start", f"{name} answered hello in {time.perf_counter() - started:.1f} s")
    yield Remark("ok", "flushing", "its reply came while its input was open")
    await adapter.close()  # Two at once might want the same port or file.
    async for remark in check_pipes(command, options.timeout):
        yield remark
    wanted = _cases(chosen, context)
    for remark in check_names(adapter.ops, wanted):
        yield remark
    async for remark in check_pure_ops(context):
        yield remark
    if any(map(role_of, adapter.ops)):
        usable = (suite for suite in all_suites().values() if adapter.ops & set(suite.needs))
        async for remark in check_roles(context, wanted + _cases(usable, context)):
            yield remark
        for remark in _check_clock(adapter):
            yield remark


async def examine_adapter(options: Options, show: Callable[[Remark], None]) -> None:
    if not (options.adapter or options.reference):
        raise CannotRun("no adapter to check: give --adapter 'CMD', or name one in wiregate.toml")
    command = Command(options.adapter, options.command_folder) if options.adapter else REFERENCE
    seen = Sightings()

    def watched(environment: Mapping[str, str] | None = None) -> ClockWatch:
        return ClockWatch(replace(command, environment=environment), options.timeout, seen)

    context = make_context(options, adapter := watched())
    context = replace(context, spawn=watched if context.spawn else None)
    check_bindings(context.bindings)
    try:
        async for remark in _remarks(options, command, adapter, context):
            show(Remark(remark.kind, remark.topic, clean(remark.text, context.secrets)))
    finally:
        await adapter.close()
