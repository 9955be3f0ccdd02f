"""Whether a client could accept a 101, by RFC 6455 section 4.1 and RFC 7692 section 7."""

import re
from email.parser import BytesHeaderParser

import httpx
from websockets import ClientProtocol, Headers, InvalidHandshake, Response
from websockets.extensions.permessage_deflate import ClientPerMessageDeflateFactory
from websockets.headers import parse_extension, parse_subprotocol
from websockets.uri import parse_uri


def why_unacceptable(head: bytes, answer: httpx.Headers) -> str | None:
    """`head` is the upgrade as it was written. What only some clients refuse is let through."""
    asked = BytesHeaderParser().parsebytes(head.partition(b"\r\n")[2])
    offers = [o for v in asked.get_all("sec-websocket-extensions", []) for o in parse_extension(v)]
    names = [n for v in asked.get_all("sec-websocket-protocol", []) for n in parse_subprotocol(v)]
    deflates = [
        ClientPerMessageDeflateFactory(
            client_max_window_bits="client_max_window_bits" in dict(options) or None
        )
        for name, options in offers
        if name == "permessage-deflate"
    ]
    client = ClientProtocol(parse_uri("ws://localhost"), extensions=deflates, subprotocols=names)
    client.key = asked["sec-websocket-key"].strip()
    fields = [
        (name, re.sub(r'(_bits\s*=\s*"?)8', r"\g<1>9", value))  # 8 is legal, but not to zlib.
        for name, value in answer.multi_items()
        if name in ("connection", "upgrade") or (name.startswith("sec-websocket-") and value)
    ]
    try:
        client.process_response(Response(101, "", Headers(fields)))
    except InvalidHandshake as fault:
        return str(fault)
    return None
