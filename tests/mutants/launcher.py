"""Runs the reference's adapter with edited source, and lets it reach nothing but loopback."""

import ipaddress
import json
import os
import socket
import sys
from importlib import import_module
from importlib.machinery import PathFinder, SourceFileLoader

OFF_LOOPBACK = "tried to leave loopback"
EDITS = []


class EditingLoader(SourceFileLoader):
    def get_code(self, fullname):
        source = self.get_source(fullname)
        for module, old, new in EDITS:
            if module == fullname:
                if source.count(old) != 1:
                    sys.exit(f"error: {module} has {source.count(old)} times, not once: {old!r}")
                source = source.replace(old, new)
        return compile(source, self.path, "exec")


class EditingFinder:
    @staticmethod
    def find_spec(name, path, target=None):
        if not any(module == name for module, _, _ in EDITS):
            return None
        spec = PathFinder.find_spec(name, path)
        spec.loader = EditingLoader(name, spec.origin)
        return spec


def stays_on_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host is None or host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def guard(event, arguments):
    """Ends the adapter before the packet or the DNS query, which fails whichever test ran it."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto", "socket.bind") and arguments[0].family in (
        socket.AF_INET,
        socket.AF_INET6,
    ):
        host = arguments[1][0]
    else:
        return
    if not stays_on_loopback(host):
        print(f"error: {OFF_LOOPBACK}: {event} {host}", file=sys.stderr, flush=True)
        os._exit(3)


def serve(edits, preload):
    EDITS.extend(edits)
    # A fork inherits whatever its parent had imported, and that would escape the edits.
    edited = ("wiregate_ref", "wiregate.areas.")
    for name in [name for name in sys.modules if name.startswith(edited)]:
        del sys.modules[name]
    sys.modules.pop("wiregate.engine.reference", None)
    sys.addaudithook(guard)
    sys.meta_path.insert(0, EditingFinder)
    for name in (*(module for module, _, _ in edits), *preload):
        import_module(name)
    import_module("wiregate.engine.reference").main()


def serve_forked(talk, logs, edits, preload):
    for stream, descriptor in ((talk, 0), (talk, 1), (logs, 2)):
        os.dup2(stream.fileno(), descriptor)
    serve(edits, preload)


if __name__ == "__main__":
    serve(json.loads(sys.argv[1]), sys.argv[2:])
