"""The faults of `wiregate serve ahp-host`. Each stands between the host and one connection."""

from collections.abc import Callable

from wiregate.live.serve import Faults
from wiregate_ref.ahp.host.sessions import Peer
from wiregate_ref.ahp.protocol import Code, Json
from wiregate_ref.wire.rpc import RpcError, to_json

Fault = Callable[[Peer, Json], list[Json]]  # What is sent in place of a message.
FAULTS: Faults[Fault] = Faults()


def _welcomes(message: Json) -> bool:
    return "protocolVersion" in (message.get("result") or {})


@FAULTS.add("old-version", "initialize is answered with 0.7.0")
def _old_version(_peer: Peer, message: Json) -> list[Json]:
    if _welcomes(message):
        message["result"]["protocolVersion"] = "0.7.0"
    return [message]


@FAULTS.add("refuse", "initialize gets -32005, and the connection stays open")
def _refuse(_peer: Peer, message: Json) -> list[Json]:
    data = {"supportedVersions": ["^0.8.0"]}
    error = RpcError(Code.UNSUPPORTED_VERSION, "Unsupported version", data)
    return [to_json(error.reply(message["id"])) if _welcomes(message) else message]


@FAULTS.add("stall", "initialize gets no answer")
def _stall(_peer: Peer, message: Json) -> list[Json]:
    return [] if _welcomes(message) else [message]


@FAULTS.add("drop", "the connection closes right after initialize")
def _drop(peer: Peer, message: Json) -> list[Json]:
    if _welcomes(message):
        peer.close()  # It takes effect once this message is out.
    return [message]


@FAULTS.add("no-echo", "an action takes effect, but its sender gets no echo")
def _no_echo(peer: Peer, message: Json) -> list[Json]:
    origin = message.get("params", {}).get("origin")
    return [] if origin and origin["clientId"] == peer.client_id else [message]


@FAULTS.add("duplicate", "every action is delivered twice")
def _duplicate(_peer: Peer, message: Json) -> list[Json]:
    return [message] * (2 if message.get("method") == "action" else 1)


# It has to act before the state changes, so `FaultyHost` makes it.
FAULTS.add("reject", "every action is rejected")(lambda _peer, message: [message])
