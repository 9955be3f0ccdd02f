"""Which requests may be sent again, after which reply, and after how long a wait.

>>> is_eligible("account/read", {"refreshToken": False}), is_eligible("account/read", {})
(True, False)
>>> classify_reply({"id": 1, "error": {"code": -32001, "message": "Server overloaded"}})
'overloaded'
>>> [backoff_ms(retry_number, 0.5) for retry_number in range(1, MAX_SENDS)]
[250, 500, 1000]
"""

from wiregate_ref.retry.allowlist import ALWAYS, DEFAULT, ONLY_IF_FALSE, Binding, is_eligible
from wiregate_ref.retry.overload import MAX_SENDS, OVERLOADED, ReplyKind, backoff_ms, classify_reply

__all__ = [
    "ALWAYS",
    "DEFAULT",
    "MAX_SENDS",
    "ONLY_IF_FALSE",
    "OVERLOADED",
    "Binding",
    "ReplyKind",
    "backoff_ms",
    "classify_reply",
    "is_eligible",
]
