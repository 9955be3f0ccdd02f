"""The verdict is the suite's oracle's, a token fits in a header, and a refusal quotes nothing."""

import re

import h11

from fuzz.oracles import outcome
from wiregate.areas.token_file.contents import EDITS
from wiregate.areas.token_file.oracle import judge_contents
from wiregate_ref.refusal import Refusal
from wiregate_ref.token_file import parse_token

MAX_BYTES = 16_400
WORDS = (*EDITS, "\u180e", "a" * 31, "a" * 16_352, " " * 16_352)


def check(data: bytes) -> None:
    got, probe = outcome(parse_token, data), judge_contents(data)
    if isinstance(got, Refusal):
        assert probe is None or probe.ok is None, got
        assert got.reason == "invalid" and got.__context__ is None
        assert not any(run.decode() in str(got) for run in re.findall(rb"\w{16}", data[:256]))
        return
    assert probe is not None and probe.ok == {"token": got}
    header = f"Bearer {got}"
    request = h11.Request(method="GET", target="/", headers=[("Host", "h"), ("A", header)])
    assert request.headers[1][1] == header.encode()
    assert parse_token(got.encode()) == got
