"""The switch, the two pure policies, and tasks on the lent clock."""

import asyncio
import ipaddress
import re
import sys

from wiregate_kit import Refused

SWITCH = sys.argv[-1]
URL = re.compile(r"(https?)://(\[[0-9a-f:.]+\]|[a-z0-9_.-]+)(?::([0-9]{1,5}))?", re.I | re.A)
LINK = re.compile(r"(?i:vscode(-insiders)?://mocha\.mocha-client)/connect", re.A)


def on(name):
    return name == SWITCH


def address(host):
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def loopback(host):
    ip = address(host)
    return host == "localhost" or bool(ip and (getattr(ip, "ipv4_mapped", None) or ip).is_loopback)


def origin_of(url):
    """The origin that a URL starts with, and the rest of it."""
    found = URL.match(url) if isinstance(url, str) else None
    if not found or url[found.end() :][:1] not in ("", "/", "?", "#"):
        return None, ""
    scheme, host = found[1].lower(), found[2].lower()
    default = 443 if scheme == "https" else 80
    port = int(found[3] or default)
    if not 0 < port < 65536 or (host[0] == "[" and not address(host)):
        return None, ""
    return f"{scheme}://{host}" + ("" if port == default else f":{port}"), url[found.end() :]


def relay_origin(settings):
    origin, rest = origin_of(settings.get("user", "").strip())
    if not origin or rest not in ("", "/"):
        raise Refused("origin")
    scheme, host, _ = URL.match(origin).groups()
    if scheme == "http" and not loopback(host):
        raise Refused("origin")
    return origin


def check_link(link):
    if not LINK.fullmatch(link):
        raise Refused("link")


class Scope:
    """Owns the tasks of one client."""

    def __init__(self, clock):
        self.clock, self.tasks = clock, set()

    def spawn(self, work):
        task = asyncio.ensure_future(work)
        self.tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task):
        self.tasks.discard(task)
        if not task.cancelled():
            task.exception()

    async def sleep(self, seconds):
        woken = asyncio.Event()
        timer = self.clock.call_later(int(seconds * 1000), woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()

    async def within(self, seconds, work):
        task, ended = self.spawn(work), asyncio.Event()
        task.add_done_callback(lambda _: ended.set())
        timer = self.clock.call_later(int(seconds * 1000), ended.set)
        try:
            await ended.wait()
            if not task.done():
                raise TimeoutError("no answer in time")
            return task.result()
        finally:
            timer.cancel()
            task.cancel()

    async def close(self):
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
