"""The reference's client with few seams or none: plain_adapter.py TRAIT...

A trait is the name of a hook that it has, `virtual`, `worker`, `no-tls-check` or `slow-token`.
"""

import asyncio
import os
import ssl
import sys

from wiregate.areas.remote.client.adapter import Hooks, RemoteClient
from wiregate_kit import serve
from wiregate_ref.refusal import Refusal
from wiregate_ref.remote import network, services

TRAITS = set(sys.argv[1:])
SYSTEM = {
    "lookup": ("resolve", network.system_resolve),
    "dial": ("dial", network.system_dial),
    "token-read": ("read_token", services.read_token_file),
}
HOOKS = sorted(TRAITS & SYSTEM.keys())
LEFT_OUT = {"setenv", *(() if HOOKS else ("hooks", "resume"))}
LEFT_OUT |= {"save", "edit", "delete", "apply", "select"} if "worker" in TRAITS else set()


async def read_slowly(path):
    await asyncio.sleep(4)
    return await services.read_token_file(path)


def open_in_this_process(self, params):
    return RemoteClient.open(self, {"environment": os.environ})


for hook, (name, own) in SYSTEM.items():
    if hook not in HOOKS:
        setattr(Hooks, name, staticmethod(own))
if "slow-token" in TRAITS:
    Hooks.read_token = staticmethod(read_slowly)
if "no-tls-check" in TRAITS:
    network._client_tls = lambda _ca_pem: ssl._create_unverified_context()

members = {n: f for n, f in vars(RemoteClient).items() if callable(f) and n not in LEFT_OUT}
members["open"] = open_in_this_process
if HOOKS:
    members["hooks"] = lambda self, params: RemoteClient.hooks(self, params) or {"hooks": HOOKS}
roles = {"remote-client": type("PlainClient", (), members)}
serve("plain", "1", roles=roles, refusals=(Refusal,), virtual_clock="virtual" in TRAITS)
