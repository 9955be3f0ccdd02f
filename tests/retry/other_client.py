"""An adapter for a retry policy written unlike the reference. Its arguments change the policy."""

import sys

from wiregate_kit import Refused, serve

RETRIES = 2 if "two-retries" in sys.argv else 3
HISTORY_READS = ("thread/read", "thread/turns/list") if "history" in sys.argv else ()


def eligible(request):
    match request["method"].split("/"), request.get("params"):
        case ["account", "rateLimits", "read"] | ["thread", "goal", "get"], _:
            return True
        case ["thread" | "model" | "permissionProfile" | "mcpServerStatus", "list"], _:
            return True
        case (["account", "read"], {"refreshToken": flag}) | (
            ["skills", "list"],
            {"forceReload": flag},
        ):
            return flag == 0 if "zero" in sys.argv else flag is False
    # As in a later revision of the Visual Studio client, these depend on their params.
    return request["method"] in HISTORY_READS and "threadId" in str(request.get("params"))


def triggers(params):
    match params["reply"]:
        case {"error": {"code": -32001, "message": _}} as reply:
            return {"retry": "result" not in reply}
    return {"retry": False}


def wait(params):
    if params["retry"] > RETRIES:
        raise Refused
    base = 125 << params["retry"]
    return {"wait_ms": base + int(base * (2 * params["sample"] - 1) / 5)}


OPS = {"retry.eligible": lambda request: {"eligible": eligible(request)}}
if "backoff" in sys.argv:
    OPS |= {"retry.triggers": triggers, "retry.wait": wait}
serve("other-client", "1", OPS)
