from wiregate_kit import Op, Params, Refused
from wiregate_ref.retry import MAX_SENDS, backoff_ms, classify_reply, is_eligible


def wait(params: Params) -> Params:
    if params["retry"] >= MAX_SENDS:
        raise Refused("exhausted")
    return {"wait_ms": backoff_ms(params["retry"], params["sample"])}


OPS: dict[str, Op] = {
    "retry.eligible": lambda params: {
        "eligible": is_eligible(params["method"], params.get("params"))
    },
    "retry.triggers": lambda params: {"retry": classify_reply(params["reply"]) == "overloaded"},
    "retry.wait": wait,
}
