"""Mistakes in retry and in the watchdog."""

from tests.mutants.mutant import editor, mutant

retry, watchdog = editor("remote", "remote-retry"), editor("remote", "remote-watchdog")

NOT_OVERLOADED = 'if reply.kind != "overloaded":'
ELIGIBLE = "eligible = is_eligible(method, params, self._services.retry_binding)"
CLASSIFY = "    kind = classify_reply(message)\n"
BACKOFF = "backoff_ms(retry_number, self._services.jitter())"
PAUSE = "await self._pause(wait_ms)"
FUTILE = "if self._clock.monotonic_ms() + wait_ms >= ends_ms:"
CALL = "return await self._live.channel.call(method, params, timeout_ms)"
HEARD = "self._watchdog.heard(self._clock.monotonic_ms())"
IS_VALID = 'if not (isinstance(message, rpc.Reply) and message.kind == "malformed"):'
RESET = "self._probes, self.due_ms = 0, now_ms + IDLE_MS"
SKIP = 'return self._services.log("skipped a message that is not JSON-RPC")'
ON_LOST = 'lambda category: self._end(generation, "degraded", category)'
NEW_CHANNEL = "self._closed = asyncio.Event()"
RESEND_TIMED = f"{PAUSE}\n{' ' * 20}reply = await self._timed(timeout_ms, "
TIMED = """\
    async def _timed(self, timeout_ms, method, params):
        async with deadline(self._clock, timeout_ms):
            return await self._exchange(method, params)

    async def _exchange("""

MUTANTS = [
    retry(
        *("retries-only-with-data", "overload", "channel", NOT_OVERLOADED),
        'if reply.kind != "overloaded" or "data" not in reply.value:',
    ),
    retry(
        *("retries-only-without-data", "overload", "channel", NOT_OVERLOADED),
        'if reply.kind != "overloaded" or set(reply.value) != {"code", "message"}:',
        case="*/only-the-code-matters/*",
    ),
    retry("retries-everything", "once", "channel", ELIGIBLE, "eligible = True"),
    retry(
        *("flag-defaults-to-false", "once", "channel", ELIGIBLE),
        'eligible = is_eligible(method, {"refreshToken": False} | (params or {}))',
    ),
    retry(
        *("retries-every-listing", "once", "channel", ELIGIBLE),
        ELIGIBLE + ' or method.endswith("/list") and method != "skills/list"',
    ),
    retry(
        *("retries-any-server-error", "only-overload", "channel", NOT_OVERLOADED),
        'if reply.kind in ("result", "malformed") or reply.value["code"] < -32099:',
    ),
    retry(
        *("retries-code-as-string", "malformed", "rpc", CLASSIFY),
        '    error = message.get("error")\n'
        '    if isinstance(error, dict) and error.get("code") == "-32001":\n'
        '        error["code"] = -32001\n' + CLASSIFY,
    ),
    retry(
        *("bare-id-is-success", "empty-reply", "rpc", CLASSIFY),
        '    if "error" not in message:\n        message.setdefault("result", None)\n' + CLASSIFY,
        case="*/only-an-id",
    ),
    retry(
        *("null-result-is-malformed", "malformed", "rpc", CLASSIFY),
        "    kind = classify_reply({k: v for k, v in message.items() if v is not None})\n",
        case="*/null",
    ),
    retry(
        *("server-request-settles-call", "matched-by-id", "rpc", "    return _sorted(parsed.id"),
        "    if isinstance(parsed, Request) and isinstance(parsed.id, int):\n"
        '        return Reply(parsed.id, "result")\n    return _sorted(parsed.id',
    ),
    retry(
        *(
            "reply-goes-to-oldest-call",
            "matched-by-id",
            "channel",
            "self._calls.waiting.get(message.id)",
        ),
        "next(iter(self._calls.waiting.values()), None)",
    ),
    retry(
        *("reuses-the-id", "new-id", "channel", "self._calls.end(request.id)"),
        "self._calls.end(request.id)\n            self._calls._ids = iter(range(request.id, 9999))",
    ),
    retry(
        "five-sends", "four-sends", "channel", "range(1, sends)", "[1, 2, 3, 3][: sends * 2 - 2]"
    ),
    mutant(
        *("three-sends-on-the-wire", "retry.all-three-retries", "remote.channel"),
        *("range(1, sends)", "range(1, sends - 1)"),
    ),
    retry(
        *("drops-error-data", "last-error", "channel", '        if reply.kind == "malformed":\n'),
        '        if reply.kind == "overloaded":\n            reply.value.pop("data", None)\n'
        '        if reply.kind == "malformed":\n',
        case="*/fourth-*",
    ),
    retry(
        *("keeps-data-only-of-an-overload", "error-data", "rpc", "    return Reply(request_id, k"),
        '    if kind == "error":\n        value.pop("data", None)\n    return Reply(request_id, k',
    ),
    retry("constant-wait", "waits", "channel", BACKOFF, "backoff_ms(1, self._services.jitter())"),
    retry("no-jitter", "waits", "channel", BACKOFF, "backoff_ms(retry_number, 0.5)", case="*est"),
    retry(
        *("each-send-has-its-own-deadline", "one-deadline", "channel"),
        "deadline(self._clock, timeout_ms):\n                reply = await self._exchange(",
        "asyncio.timeout(None):\n                reply = await self._timed(timeout_ms, ",
        ("channel", f"{PAUSE}\n{' ' * 20}reply = await self._exchange(", RESEND_TIMED),
        ("channel", "    async def _exchange(", TIMED),
        case="*/second-send",
    ),
    retry("waits-past-the-deadline", "no-futile-wait", "channel", FUTILE, "if False:"),
    retry(
        *("sleeps-through-a-close", "ends-promptly", "channel", PAUSE),
        "await sleep(self._clock, wait_ms)",
        case="*/ended-during-a-wait/drop",
    ),
    retry(
        *("cancel-does-not-reach-the-call", "ends-promptly", "client", CALL),
        "call = asyncio.ensure_future(self._live.channel.call(method, params, timeout_ms))\n"
        "        return await asyncio.shield(asyncio.gather(call, return_exceptions=True)) and (\n"
        "            call.result()\n        )",
    ),
    retry(
        *("replays-on-the-next-connection", "same-generation", "client"),
        "        channel.on_lost =",
        "        if unanswered := self.__dict__.pop('_last', None):\n"
        "            await channel.transport.send(rpc.encode(rpc.Request(10_000, *unanswered)))\n"
        "        channel.on_lost =",
        (
            "client",
            CALL,
            "self._last = (method, params)\n"
            "        reply = await self._live.channel.call(method, params, timeout_ms)\n"
            "        self._last = None\n"
            "        return reply",
        ),
    ),
    # A read is overloaded, it is cancelled in its wait, and the next mutation is retried.
    retry(
        *("cancelled-wait-leaves-retry-on", "once", "channel", ELIGIBLE),
        ELIGIBLE + " or self._retrying",
        ("channel", NEW_CHANNEL, f"{NEW_CHANNEL}\n        self._retrying = False"),
        (
            "channel",
            PAUSE,
            "try:\n"
            f"                        {PAUSE}\n"
            "                    except asyncio.CancelledError:\n"
            "                        self._retrying = True\n"
            "                        raise",
        ),
        only_generated=True,
    ),
    watchdog("probes-after-25-seconds", "idle-probe", "watchdog", "IDLE_MS = 30_", "IDLE_MS = 25_"),
    watchdog("probe-refreshes", "idle-probe", "watchdog", 'Token": False', 'Token": True'),
    watchdog(
        *("own-send-is-activity", "idle-probe", "channel", ELIGIBLE),
        f"{ELIGIBLE}\n        {HEARD}",
        case="*/own-sends-*",
    ),
    watchdog(
        *("only-replies-are-activity", "activity", "channel", IS_VALID),
        "if isinstance(message, rpc.Reply):",
    ),
    watchdog(
        *("errors-are-not-activity", "activity", "channel", IS_VALID),
        'if not (isinstance(message, rpc.Reply) and message.kind != "result"):',
        case="*/error",
    ),
    watchdog(
        *("junk-is-activity", "not-activity", "channel", SKIP),
        f"return {HEARD}",
        case="*/not-json",
    ),
    watchdog(
        *("pong-is-activity", "not-activity", "channel", "        self._spawn(self._watch())"),
        f"        self.transport._socket.acknowledge_pings = lambda _: {HEARD}\n"
        "        self._spawn(self._watch())",
        case="*/pong",
    ),
    watchdog(
        *("probe-is-retried", "probe-not-retried", "channel", "PROBE_MS, sends=1"),
        "PROBE_MS, sends=MAX_SENDS",
    ),
    watchdog(
        *("silent-probes-add-up", "traffic-ends-probing", "watchdog", RESET),
        "self.due_ms = now_ms + IDLE_MS",
    ),
    watchdog("closes-after-one-probe", "second-probe", "watchdog", "PROBES = 2", "PROBES = 1"),
    watchdog("three-probes", "close", "watchdog", "PROBES = 2", "PROBES = 3"),
    watchdog(
        *("reconnects-by-itself", "no-reconnect", "client", ON_LOST),
        "lambda category: generation is self._live and (\n"
        '            self._end(generation, "degraded", category),\n'
        "            self._services.clock.call_later(\n"
        "                5_000, lambda: self._live or asyncio.ensure_future(self.connect(target))\n"
        "            ),\n"
        "        )",
    ),
    watchdog(
        *("one-watchdog-for-all-generations", "own-generation", "channel"),
        "        self._watchdog = Watchdog(self._clock.monotonic_ms())\n        self._spawn(",
        '        self._watchdog = vars(self._services).setdefault("watchdog", self._watchdog)\n'
        "        self._spawn(",
    ),
]
