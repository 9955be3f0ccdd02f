"""The faults of `wiregate serve app-server`, apart from the server so that --help stays fast."""

FAULTS = {
    "5xx": "answer every HTTP request with 503",
    "redirect": "answer every HTTP request with 307",
    "rotate": "accept the token once, and then no more",
    "stall-handshake": "answer no HTTP request",
    "stall-initialize": "upgrade, and then answer nothing",
    "echo-token": "refuse initialize and close, both with the token in the text",
    "overload": "after start-up, refuse two requests in three with -32001",
    "overload-always": "after start-up, refuse every request with -32001",
    "malformed": 'after start-up, answer with the code "-32001" as a string',
    "stall": "after start-up, answer nothing but pings",
    "drop": "after start-up, drop the connection at the next request",
    "truncate": "after start-up, send half of each reply",
    "split": "after start-up, send each reply one character a fragment",
    "duplicate": "after start-up, send each reply twice",
    "reorder": "after start-up, keep each odd reply back until the next is sent",
}
