"""Text in, canonical bytes out: the reference against rfc8785 on json.loads."""

import json
from functools import partial
from random import Random

import rfc8785

from tests.benchmarks.timing import speed_ratio
from wiregate_ref.canonical import canonicalize

ACTION = {
    "tool_name": "shell",
    "action_id": "7f9c2ba4-e88f-4c1d-9a3b-5d0e6f718293",
    "args": {
        "command": 'kubectl get pods -n "prod" | grep café',
        "cwd": "/srv/app",
        "timeout": 30.0,
        "retries": 2,
        "env": {"LANG": "en_US.UTF-8", "DEBUG": None},
        "flags": ["--wide", "--no-headers"],
        "dry_run": False,
    },
}


def records(size):
    rng = Random(0)

    def record(number):
        return {
            "id": number,
            "name": f"résumé {rng.getrandbits(48):x} 😀",
            "note": 'line one\nline "two"\tend',
            "score": rng.random() * 1000,
            "ratio": round(rng.random(), 3),
            "tags": ["alpha", "beta", rng.randrange(1000)],
            "owner": {"user": f"user{number}", "active": number % 2 == 0, "team": None},
        }

    one = len(json.dumps(record(1000), ensure_ascii=False).encode())
    return json.dumps(list(map(record, range(size // one))), ensure_ascii=False).encode()


def by_rfc8785(data):
    return rfc8785.dumps(json.loads(data.decode()))


def measure():
    small, large = json.dumps(ACTION, ensure_ascii=False).encode(), records(10**6)
    for data, rounds, repeats, target in ((small, 41, 300, 2), (large, 15, 1, 1.5)):
        assert canonicalize(data) == by_rfc8785(data)
        ratio = speed_ratio(partial(canonicalize, data), partial(by_rfc8785, data), rounds, repeats)
        yield f"canonicalize {len(data):,} bytes: times as fast as rfc8785", ratio, target
    huge = records(10**7)
    ratio = speed_ratio(partial(canonicalize, huge), partial(canonicalize, large), 5)
    yield (
        "canonicalize 10 MB: bytes a second, over those at 1 MB",
        ratio * len(huge) / len(large),
        None,
    )
