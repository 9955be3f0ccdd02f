"""Mistakes in a client's stream and callbacks."""

from tests.mutants.mutant import mutant

PARSER, LISTENER = "m1.event_stream", "m1.client.listener"
SESSION, OUTBOX, REDACTION = "m1.client.session", "m1.client.outbox", "m1.redaction"
KEEP = "self._data += chunk[: MAX_OUTPUT_BYTES + 1 - len(self._data)]"

MUTANTS = [
    mutant(
        "decodes-each-chunk",
        "event-stream.chunks",
        PARSER,
        "_LINE_END.split(chunk)",
        '_LINE_END.split(chunk.decode(errors="replace").encode())',
        case="m1-stream/*",
    ),
    mutant(
        "cut-crlf-is-two-line-ends",
        "event-stream.chunks",
        PARSER,
        "if self._after_cr:",
        "if False:",
        case="*/cut-between-cr-and-lf",
    ),
    mutant(
        "splits-at-u2028",
        "event-stream.line-ends",
        PARSER,
        r'rb"\r\n|\r|\n"',
        r'rb"\r\n|\r|\n|\xe2\x80\xa8"',
    ),
    mutant(
        "trims-values", "event-stream.fields", PARSER, 'value.removeprefix(b" ")', "value.strip()"
    ),
    mutant(
        "type-is-sticky",
        "event-stream.fields",
        PARSER,
        'self._type = self._type, ""',
        "self._type = self._type, self._type",
        case="m1-stream/type-*",
    ),
    mutant(
        "parser-outlives-its-connection",
        "event-stream.dispatch",
        LISTENER,
        "parser = Parser(self._last_event_id)",
        'parser = self.__dict__.setdefault("parser", Parser())',
        case="m1-stream/*",
    ),
    mutant(
        "gives-up-on-5xx",
        "event-stream.reconnect",
        LISTENER,
        "                return\n",
        '                await __import__("asyncio").Event().wait()\n',
        case="*failed-attempts/5xx",
    ),
    mutant(
        "id-lost-on-reconnect",
        "event-stream.resume",
        LISTENER,
        'headers[b"last-event-id"] =',
        "_ =",
    ),
    mutant(
        "keeps-a-refused-token",
        "event-stream.unauthorized",
        "m1.client.account",
        "self._held.agents.access = None",
        "pass",
    ),
    mutant(
        "no-backoff",
        "event-stream.backoff",
        LISTENER,
        "await self._http.back_off(self._failures)",
        "pass",
    ),
    mutant(
        "every-exit-is-success",
        "callback.outcome",
        SESSION,
        "if exit_code == 0",
        "if exit_code is not None",
    ),
    mutant(
        "slash-is-not-encoded",
        "callback.path",
        OUTBOX,
        'quote(execution_id, safe="")',
        "quote(execution_id)",
    ),
    mutant(
        "retries-any-refusal",
        "callback.refusal-blocks-nothing",
        OUTBOX,
        'refusal.reason == "rejected"',
        "False",
        case="*refused-for-good*",
    ),
    mutant(
        "sends-once-more-after-a-refusal",
        "callback.once",
        OUTBOX,
        'refusal.reason == "rejected"',
        'refusal.reason == "rejected" and vars(self).setdefault("first", refusal) is not refusal',
        case="*refused-for-good*",
    ),
    mutant(
        "one-reason-for-all",
        "callback.reason",
        SESSION,
        "reason=verdict.reason",
        'reason="approval"',
    ),
    mutant(
        "stderr-is-not-redacted",
        "callback.redaction",
        SESSION,
        "stderr.redacted(own_secrets)",
        "stderr._data.decode()",
    ),
    mutant(
        "redacts-each-chunk",
        "callback.redaction",
        REDACTION,
        KEEP,
        'self._data += redact(chunk.decode("latin-1")).encode("latin-1")',
        also=[
            (
                REDACTION,
                'return redact(data.decode(errors="replace"), own_secrets)',
                'text = data.decode(errors="replace")\n'
                "        for secret in own_secrets:\n"
                "            text = text.replace(secret, MASK)\n"
                "        return text",
            )
        ],
    ),
    mutant(
        "keys-are-not-redacted", "callback.own-secrets", SESSION, ", *self._verifier.secrets]", "]"
    ),
    mutant(
        "429-is-final",
        "callback.resend",
        "m1.client.account",
        "(401, 408, 429)",
        "(401, 408)",
        case="*overload",
    ),
    mutant("newest-first", "callback.order", OUTBOX, "self._waiting[0]", "self._waiting[-1]"),
    mutant("unbounded-buffer", "callback.bounded", OUTBOX, ", maxlen=settings.buffer_limit", ""),
    mutant(
        "never-stores-the-buffer",
        "callback.persistence",
        OUTBOX,
        "storage if settings.persistent_buffer else None",
        "None",
    ),
]
