"""Puts code that takes no clock on its instance's: `serve(..., ambient=True)`.

What an op starts, on the loop or in a thread, sees that instance's time and trusts its CA.
"""

import asyncio
import contextvars
import ctypes
import datetime
import gc
import math
import random
import ssl
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from .clock import VirtualTimer
from .idle import Idleness
from .real_timers import current, setter

_real_monotonic, _real_sleep = time.monotonic, time.sleep
# The monotonic clock of an instance is its wall clock less this, so the two kinds start close.
_BOOTED_MS = time.time_ns() // 1_000_000 - time.monotonic_ns() // 1_000_000
_NEVER_SECONDS = 1e9


def _reading(real: Callable[[], float], of_ms: Callable[[int], float]) -> Callable[[], float]:
    return lambda: of_ms(instance.clock.now_ms()) if (instance := current.get()) else real()


def _whole_ms(seconds: float) -> int:
    """Rounded up, so that no timer is early, but not for a float's last digits."""
    return max(1, math.ceil(min(seconds, _NEVER_SECONDS) * 1000 - 1e-3)) if seconds > 0 else 0


class _Handle(asyncio.TimerHandle):
    timer: VirtualTimer

    def cancel(self) -> None:
        self.timer.cancel()
        super().cancel()


def _move_timers(loop: Any) -> None:
    real_call_at = loop.call_at

    def call_at(
        when: float, callback: Callable[..., object], *args: Any, context: Any = None
    ) -> Any:
        if (instance := current.get()) is None:
            return real_call_at(when, callback, *args, context=context)
        seconds, (package, frame) = when - loop.time(), setter()
        # These tend real sockets. A server's tick would also fire 36,000 times in each hour.
        pings = package == "websockets" and frame.f_code.co_name.startswith("keepalive")
        if instance.closed or pings or package in ("uvicorn", "hypercorn"):
            return real_call_at(_real_monotonic() + seconds, callback, *args, context=context)
        handle = _Handle(when, callback, args, loop, context)
        handle.timer = instance.clock.call_later(_whole_ms(seconds), handle._run)
        return handle

    loop.call_at = call_at


def _sleep(loop: asyncio.AbstractEventLoop, idleness: Idleness, seconds: float) -> None:
    instance = current.get()
    if instance is None or seconds <= 0 or threading.current_thread() is threading.main_thread():
        return _real_sleep(seconds)  # On the loop's thread, nothing could wake it.
    woken, thread = threading.Event(), threading.current_thread()

    def wake() -> None:
        idleness.sleepers.discard(thread)
        instance.on_close.discard(wake)
        woken.set()

    def lie_down() -> None:
        idleness.sleepers.add(thread)
        instance.on_close.add(wake)
        wake() if instance.closed else instance.clock.call_later(_whole_ms(seconds), wake)

    if not instance.closed:
        loop.call_soon_threadsafe(lie_down)
        woken.wait()
    if instance.closed:
        raise asyncio.CancelledError
    return None


def _follow_into_threads() -> None:
    real_start, real_submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start(thread: Any) -> None:
        if current.get():
            thread.run = partial(contextvars.copy_context().run, thread.run)
        real_start(thread)

    def submit(pool: Any, job: Callable[..., Any], /, *args: Any, **options: Any) -> Future[Any]:
        # The pool's thread serves other instances later, so it starts in no context.
        in_context = partial(contextvars.copy_context().run, job, *args, **options)
        return contextvars.Context().run(real_submit, pool, in_context)

    threading.Thread.start = start  # type: ignore[method-assign,assignment]
    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign]


def _move_datetime() -> None:
    """In the type itself: a subclass would fail the identity checks of pydantic and others."""
    members = gc.get_referents(datetime.datetime.__dict__)[0]
    members["now"] = classmethod(lambda kind, tz=None: kind.fromtimestamp(time.time(), tz))
    members["utcnow"] = classmethod(lambda kind: kind.now(datetime.UTC).replace(tzinfo=None))
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))


def _trust_the_runner() -> None:
    """Each library builds its own context from its own roots, so the CA is added as it is used."""

    def trusting(wrap: Callable[..., Any]) -> Callable[..., Any]:
        def wrapped(context: ssl.SSLContext, *args: Any, **options: Any) -> Any:
            if (instance := current.get()) and instance.ca_pem:
                context.load_verify_locations(cadata=instance.ca_pem)
            return wrap(context, *args, **options)

        return wrapped

    for name in ("wrap_socket", "wrap_bio"):
        setattr(ssl.SSLContext, name, trusting(getattr(ssl.SSLContext, name)))


def _replace(changes: dict[Any, Any]) -> None:
    """Also where `from time import time` has run already, except in the standard library."""
    by_id = {id(real): ours for real, ours in changes.items()}
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        standard = package in sys.stdlib_module_names and name not in ("time", "random")
        members = {} if standard or package == __package__ else getattr(module, "__dict__", {})
        for member, value in list(members.items()):
            if id(value) in by_id:
                members[member] = by_id[id(value)]


def install(loop: asyncio.AbstractEventLoop, idleness: Idleness) -> None:
    real_random = random.random

    def sample() -> float:
        # The runner may fix it at 1, which `random` never gives.
        return min(each.jitter(), 1 - 2**-53) if (each := current.get()) else real_random()

    readings: dict[Callable[[], float], Callable[[int], float]] = {
        time.time: lambda ms: ms / 1000,
        time.time_ns: lambda ms: ms * 1_000_000,
        time.monotonic: lambda ms: (ms - _BOOTED_MS) / 1000,
        time.monotonic_ns: lambda ms: (ms - _BOOTED_MS) * 1_000_000,
    }
    changes: dict[Any, Any] = {real: _reading(real, of_ms) for real, of_ms in readings.items()}
    changes[time.sleep] = partial(_sleep, loop, idleness)
    changes[random.random] = sample
    changes[random.uniform] = lambda a, b: a + (b - a) * sample()
    # Like the built-in that it replaces, each stays unbound as a class's member.
    _replace({real: staticmethod(ours) for real, ours in changes.items()})
    _move_timers(loop)
    _move_datetime()
    _trust_the_runner()
    _follow_into_threads()
