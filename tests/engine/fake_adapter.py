"""Tiny adapters, each named for its defect: fake_adapter.py DEFECT. It uses no kit."""

import base64
import itertools
import json
import os
import subprocess
import sys
import time
import zlib
from pathlib import Path

from wiregate_ref.canonical import canonicalize
from wiregate_ref.refusal import Refusal

DEFECT = sys.argv[1]
HELLO = {"protocol": 1, "name": DEFECT, "version": "1", "ops": ["canonicalize"]}
CALLS = itertools.count()
HOSTILE = "\x1b[2J\x00]]></failure><b>\ud800\n::error::x"


def send(message):
    stray = "done\n" if "chatters" in DEFECT and message["id"] > 1 else ""
    sys.stdout.write(json.dumps(message) + ("" if DEFECT == "no-newline" else "\n") + stray)
    if DEFECT != "never-flushes":
        sys.stdout.flush()


def honest(data):
    try:
        return {"ok": {"canonical_b64": base64.b64encode(canonicalize(data)).decode()}}
    except Refusal as refusal:
        return {"refused": {"reason": refusal.reason}}


def flood(text):
    while True:
        sys.stdout.write(text * 1000)


def instead_of_refusing(data, reply):
    return reply if "refused" in (answer := honest(data)) else answer


ANSWERS = {
    "empty-results": lambda data: {"ok": {}},
    "refuses-everything": lambda data: {"refused": {}},
    "exits": lambda data: sys.exit("fatal: out of cheese"),
    "hangs": lambda data: time.sleep(600),
    "floods-one-line": lambda data: flood("x" * 1000),
    "floods-blank-lines": lambda data: flood("\n"),
    "floods-events": lambda data: flood('{"event":"tick"}\n'),
    "wrong-id": lambda data: {"id": "1", **honest(data)},
    "ok-and-refused": lambda data: {"ok": {}, "refused": {}},
    "bad-base64": lambda data: {"ok": {"canonical_b64": "!"}},
    "errors-for-refusals": lambda data: instead_of_refusing(data, {"error": {"message": "boom"}}),
    "own-reasons": lambda data: instead_of_refusing(data, {"refused": {"reason": "E_BAD"}}),
    "hostile-text": lambda data: {"error": {"message": HOSTILE}},
    "crashes-on-one": lambda data: os._exit(9) if data == b"[3,1,2]" else honest(data),
    "hangs-on-one": lambda data: time.sleep(600) if data == b"[3,1,2]" else honest(data),
    "stalls-on-one": lambda data: stall() if data == b"[3,1,2]" else honest(data),
    "records": lambda data: record(data) or honest(data),
    "chatters-and-decays": lambda data: honest(data if next(CALLS) == 0 else b"0"),
    "prints-its-key": lambda data: sys.exit(f"error: {os.environ['BLOB']} is no {sys.argv[-1]}"),
    "slow": lambda data: Path("asked").touch() or time.sleep(0.4) or honest(data),
    "floods-stderr": lambda data: print("x" * 100_000, file=sys.stderr) or honest(data),
}


def record(data):
    with Path("inputs").open("a") as inputs:
        print(zlib.crc32(data), file=inputs)


def stall():
    Path("stalled").touch()
    time.sleep(600)


if os.environ.get("PID_LOG"):
    child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
    with Path(os.environ["PID_LOG"]).open("a") as log:
        print(os.getpid(), child.pid, file=log)
if DEFECT == "banner":
    print("Welcome to my adapter", flush=True)
if DEFECT == "never-flushes":
    sys.stdout = os.fdopen(1, "w", buffering=1 << 16)
for line in sys.stdin:
    request = json.loads(line)
    if DEFECT == "bare-braces":
        send({})
    elif request["op"] == "hello":
        hello = {"empty-hello": {}, "no-ops": HELLO | {"ops": []}}.get(DEFECT, HELLO)
        send(
            {"id": request["id"], "ok": hello | ({"name": HOSTILE} if "hostile" in DEFECT else {})}
        )
    else:
        data = base64.b64decode(request["params"]["json_b64"])
        send({"id": request["id"], **ANSWERS.get(DEFECT, honest)(data)})
