"""The faults that any request to a scripted peer can meet."""

from enum import StrEnum


class Fault(StrEnum):
    DROP = "drop"  # Close with no reply.
    RESET = "reset"  # Close with a TCP reset.
    STALL = "stall"  # Stay open and say nothing.
    TRUNCATE = "truncate"  # Close part way through a message.
    OVERLOAD = "overload"  # 429, or JSON-RPC's -32001.
    SERVER_ERROR = "5xx"
