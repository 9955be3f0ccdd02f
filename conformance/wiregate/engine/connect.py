"""From options to the context in which cases run."""

import pkgutil
import shlex
import ssl
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from wiregate.engine.adapter import Adapter
from wiregate.engine.baseline import load_baseline
from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Context, Server
from wiregate.engine.catalogue import binding_kinds
from wiregate.engine.commands import note_environment, shown_command, shown_url
from wiregate.engine.config import Options
from wiregate.engine.errors import CannotRun
from wiregate.engine.files import read_secret
from wiregate.engine.filter import Filter
from wiregate.engine.link import ChildLink
from wiregate.engine.processes import Command
from wiregate.engine.secrets import SECRET_NAME, Secrets
from wiregate.engine.starting import free_port
from wiregate.engine.target import Target
from wiregate_ref.loopback import is_loopback_host

# -P: a file in the user's folder must not shadow a module of the reference.
REFERENCE = Command([sys.executable, "-P", "-m", "wiregate.engine.reference"])
REFERENCE_OVERLAP = 12  # It is known to keep up, and work in larger batches costs less.


def _adapter(options: Options, environment: Mapping[str, str] | None = None) -> Adapter:
    command = Command(options.adapter, options.command_folder) if options.adapter else REFERENCE
    starting = partial(ChildLink.start, replace(command, environment=environment))
    adapter = Adapter(starting, options.timeout)
    if not options.adapter:
        adapter.live_overlap = REFERENCE_OVERLAP
    return adapter


def _target(options: Options) -> Target:
    if options.filter:
        command = Command(options.filter, options.command_folder)
        return Filter(command, options.timeout, options.trim_newline)
    if options.adapter or options.reference:
        return _adapter(options)
    if options.url:
        return Target()
    raise CannotRun(
        "nothing to test: give --adapter 'CMD', --filter 'CMD', --url URL or --reference, "
        "or name a target in wiregate.toml"
    )


def _token(options: Options) -> str | None:
    if options.token_file is None:
        return None
    token = read_secret(options.token_file, "--token-file").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise CannotRun(f"{options.token_file} must hold one token, on one line, in ASCII")
    return token


def _server(url: str, options: Options, secrets: Secrets) -> Server:
    if options.start:
        url = url.replace("{port}", str(free_port()))
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https", "ws", "wss") and parts.port != 0
    except ValueError:
        usable = False
    if not (usable and parts.hostname and url.isprintable() and " " not in url):
        raise CannotRun("--url must be an http, https, ws or wss URL with a host and a valid port")
    if "@" in parts.netloc:
        raise CannotRun("--url must not hold a user name or password; use --token-file")
    if options.reference or options.filter:
        raise CannotRun("--url goes alone or with --adapter, not with --reference or --filter")
    loopback = is_loopback_host(parts.hostname)
    if not (loopback or options.allow_remote):
        raise CannotRun(f"{parts.hostname} is not loopback; to test it anyway, add --allow-remote")
    if options.ca_file:
        try:
            ssl.create_default_context(cafile=options.ca_file)
        except OSError as error:
            raise CannotRun(f"cannot use {options.ca_file} as a PEM CA: {error.strerror}") from None
    token = _token(options)
    secrets.add(token or "")
    shown_url(url, secrets.add)
    return Server(url, loopback, token, options.ca_file)


def _routed_ops(bindings: Bindings) -> frozenset[str]:
    kinds = binding_kinds()
    stated = (
        bindings.get(n, pkgutil.resolve_name(kinds[n])) for n in bindings.tables if n in kinds
    )
    return frozenset(op for binding in stated for op in getattr(binding, "routed_ops", ()))


def make_context(options: Options, target: Target | None = None) -> Context:
    """The target is not started yet."""
    secrets = Secrets()
    note_environment(secrets)
    for command in filter(None, (options.adapter, options.filter, options.start)):
        shown_command(command if isinstance(command, str) else shlex.join(command), secrets.add)
    for name, value in options.environment.items():
        if SECRET_NAME.search(name) and len(value) > 7 and not value.startswith(("{", "http")):
            secrets.add(value)
    target, bindings = target or _target(options), Bindings(options.binding)
    if options.url:
        target.ops = target.routed = _routed_ops(bindings)
    return Context(
        target,
        _server(options.url, options, secrets) if options.url else None,
        bindings,
        secrets,
        seed=options.seed,
        effort=options.effort,
        patience=options.timeout,
        overlap=options.overlap,
        fail_fast=options.fail_fast,
        spawn=partial(_adapter, options) if options.process_per_case else None,
        absent=frozenset(options.absent),
        waived=load_baseline(options.baseline).pinned_rules if options.baseline else {},
    )
