"""The adapter's side of the protocol."""

import asyncio
import base64
import inspect
import json
import os
import random
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from weakref import WeakSet

from . import dead_tasks, real_timers
from .clock import SystemClock, VirtualClock
from .idle import Idleness

Params = dict[str, Any]
Op = Callable[[Params], Any]

_READ_BYTES = 1 << 18


class Refused(Exception):
    """The implementation said no. Any exception not named in `refusals` is an error instead."""

    def __init__(self, reason: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason


class Unsupported(Exception):
    """The implementation cannot do what this call asks. It never counts as a pass."""


class Instance:
    """What one case lends to the implementation: a clock, jitter, and a way to report events."""

    def __init__(
        self, name: str, clock: Any, send: Callable[[Params], None], seed: int = 0
    ) -> None:
        self.name = name
        self.clock = clock
        self.jitter_sample: float | None = None
        self.role: Any = None
        self.real_timers = real_timers.RealTimers()
        self.tasks: WeakSet[asyncio.Task[Any]] = WeakSet()
        self.ca_pem: str | None = None
        self.closed = False
        self.on_close: set[Callable[[], None]] = set()
        self._send = send
        self._random = random.Random(seed)

    def jitter(self) -> float:
        """A sample from 0 to 1."""
        return self._random.random() if self.jitter_sample is None else self.jitter_sample

    def emit(self, event: str, **data: Any) -> None:
        self._send({"event": event, "instance": self.name, "data": _encode(data)})

    def end(self) -> None:
        self.closed = True
        dead_tasks.report(self.tasks)
        for callback in list(self.on_close):
            callback()


def _decode(params: Params) -> Params:
    encoded = {name: text for name, text in params.items() if name.endswith("_b64")}
    plain = {name: value for name, value in params.items() if name not in encoded}
    return plain | {name[:-4]: base64.b64decode(text) for name, text in encoded.items()}


def _encode(result: Params) -> Params:
    raw = {name: value for name, value in result.items() if isinstance(value, bytes)}
    plain = {name: value for name, value in result.items() if name not in raw}
    return plain | {f"{name}_b64": base64.b64encode(value).decode() for name, value in raw.items()}


async def _resolve(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


class Adapter:
    """Answers the runner's requests.

    `ops` maps a pure op to its function; None leaves it unsupported. `roles` maps a role such as
    `m1-client` to a class that is built with an Instance for each case. Its public methods, plain
    or async, are that role's ops: `open(params)` comes first and `close()` last. With
    `ambient`, code that takes no clock runs on its instance's all the same.
    """

    def __init__(
        self,
        name: str,
        version: str,
        ops: Mapping[str, Op | None] | None = None,
        roles: Mapping[str, type] | None = None,
        *,
        refusals: tuple[type[Exception], ...] = (),
        virtual_clock: bool = True,
        takes_jitter: bool = True,
        ambient: bool = False,
    ) -> None:
        self.name, self.version = name, version
        self.write: Callable[[bytes], object] = lambda _line: None
        self._refusals: tuple[type[Exception], ...] = (Refused, *refusals)
        self._virtual_clock = virtual_clock
        self._ambient = ambient and virtual_clock
        self._takes_jitter = takes_jitter
        self._sees_timers = False
        self._ops: dict[str, Op] = {}
        self._instances: dict[str, Instance] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._idleness = Idleness()
        self.add(ops or {}, roles or {})

    def add(self, ops: Mapping[str, Op | None], roles: Mapping[str, type]) -> None:
        self._ops |= {name: op for name, op in ops.items() if op is not None}
        for role, build in roles.items():
            for method, _ in inspect.getmembers(build, inspect.isfunction):
                if not method.startswith("_") and method != "close":
                    self._ops[f"{role}.{method}"] = partial(self._forward, method)
            self._ops[f"{role}.open"] = partial(self._open, build)
            self._ops["instance.close"] = self._close
            if self._takes_jitter:
                self._ops["clock.jitter"] = self._set_jitter
            if self._virtual_clock:
                self._ops["clock.advance"] = self._advance

    def op_names(self) -> list[str]:
        return sorted(self._ops)

    def find(self, op: str) -> Op:
        if op not in self._ops:
            raise Unsupported(f"no op named {op}")
        return self._ops[op]

    def receive(self, line: bytes) -> None:
        """Start on one request. Requests overlap, since one may wait for a later one."""
        task = asyncio.create_task(self._answer(json.loads(line)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def run(self) -> None:
        """Serve standard input and output until the runner closes them."""
        output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # A stray print must not break the framing.
        loop = asyncio.get_running_loop()
        closed, requests = asyncio.Event(), os.dup(0)
        unfinished: list[bytes] = []

        def write(line: bytes) -> None:
            output.write(line)
            output.flush()

        def feed(data: bytes) -> None:
            *ends, rest = data.split(b"\n")
            for end in ends:
                if (line := b"".join([*unfinished, end])).strip():
                    self.receive(line)
                unfinished.clear()
            unfinished.append(rest)
            if not data:
                closed.set()

        def read_in_a_thread() -> None:
            while data := os.read(requests, _READ_BYTES):
                loop.call_soon_threadsafe(feed, data)
            loop.call_soon_threadsafe(closed.set)

        self.write = write
        self._own_the_loop(loop)
        try:
            loop.add_reader(requests, lambda: feed(os.read(requests, _READ_BYTES)))
        except (NotImplementedError, OSError):  # Windows, or a plain file.
            threading.Thread(target=read_in_a_thread, name="wiregate-input", daemon=True).start()
        await closed.wait()
        for instance in self._instances.values():
            instance.end()

    def _own_the_loop(self, loop: asyncio.AbstractEventLoop) -> None:
        self._idleness.own_the_loop()
        dead_tasks.watch(loop)
        self._sees_timers = self._virtual_clock and isinstance(loop, asyncio.BaseEventLoop)
        if self._ambient:
            from .ambient import install

            install(loop, self._idleness)
        elif self._sees_timers:
            real_timers.watch(loop)

    def _send(self, message: Params) -> None:
        self.write(json.dumps(message).encode() + b"\n")

    async def _answer(self, request: Params) -> None:
        def reply(**body: Params) -> None:
            self._send({"id": request.get("id"), **body})

        try:
            op = self._hello if request["op"] == "hello" else self.find(request["op"])
            result = await _resolve(op(_decode(request.get("params", {}))))
            reply(ok=_encode({} if result is None else result))
        except Unsupported as error:
            reply(error={"message": str(error), "unsupported": True})
        except self._refusals as refusal:
            reason = getattr(refusal, "reason", None)
            reply(refused={"reason": reason} if isinstance(reason, str) else {})
        except Exception as error:
            traceback.print_exc(file=sys.stderr)
            reply(error={"message": f"{type(error).__name__}: {error}"})

    def _hello(self, _params: Params) -> Params:
        return {"protocol": 1, "name": self.name, "version": self.version, "ops": self.op_names()}

    def _open(self, build: type, params: Params) -> Any:
        clock = VirtualClock(params["now_ms"]) if self._virtual_clock else SystemClock()
        instance = Instance(params["instance"], clock, self._send, params.pop("jitter_seed", 0))
        instance.ca_pem = params.get("ca_pem")
        real_timers.current.set(instance)  # Each request is a task, with a context of its own.
        instance.role = build(instance)
        self._instances[instance.name] = instance
        return instance.role.open(params)

    def _forward(self, method: str, params: Params) -> Any:
        real_timers.current.set(instance := self._instances[params["instance"]])
        return getattr(instance.role, method)(params)

    def _close(self, params: Params) -> Any:
        # Outside the instance, since its clock has stopped and a wait on it would never end.
        if instance := self._instances.pop(params["instance"], None):
            instance.end()
        return instance.role.close() if instance and hasattr(instance.role, "close") else None

    def _set_jitter(self, params: Params) -> None:
        self._instances[params["instance"]].jitter_sample = params["sample"]

    async def _advance(self, params: Params) -> Params:
        idle = False

        async def settle() -> None:
            nonlocal idle
            idle = await self._idleness.wait(params.get("real_ms", 0))

        instance = self._instances[params["instance"]]
        due_ms = await instance.clock.advance(params["to_ms"], settle)
        seen = {"real_timers": instance.real_timers.report()} if self._sees_timers else {}
        return {"due_ms": due_ms, "idle": idle, **seen}


def serve(*args: Any, **options: Any) -> None:
    """Build an Adapter from these arguments and run it."""
    asyncio.run(Adapter(*args, **options).run())
