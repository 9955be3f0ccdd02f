from tests.mutants.mutant import editor

edit = editor("ahp", "ahp-registry")
ORDER = "sorted(records, key=lambda record: not record.legacy)"
OWN_NAME = "name != entry_name(*record.entry.identity)"
COMPARE = 'given[0].encode(errors="replace"), token.encode()'

MUTANTS = [
    edit(
        "trailing-nul",
        "entry-name",
        "registry",
        '{instance_id}".encode',
        '{instance_id}\\0".encode',
    ),
    edit(
        "editors-only",
        "entry-files",
        "registry",
        '("editor", "standalone")',
        '("editor",)',
        case="*/standalone-tcp",
    ),
    edit(
        "any-port",
        "entry-shape",
        "registry",
        "_whole(number, 65535)",
        "_whole(number, 2**32)",
        case="*/high-port",
    ),
    edit(
        "token-optional",
        "entry-shape",
        "registry",
        "not isinstance(value.get(name), str)]",
        'not isinstance(value.setdefault(name, ""), str)]',
    ),
    edit("newer-schemas-too", "schema-2", "registry", "if schema != 2:", "if schema < 2:"),
    edit("any-name", "own-name", "registry", OWN_NAME, "False"),
    edit(
        "name-in-any-case",
        "own-name",
        "registry",
        OWN_NAME,
        OWN_NAME.replace("name !=", "name.lower() !="),
    ),
    edit("follows-links", "regular-files", "discovery", "path.lstat()", "path.stat()"),
    edit(
        "stops-at-bad-record",
        "records-stand-alone",
        "registry",
        "    records = list(records)\n",
        "    import itertools\n"
        "    records = list(itertools.takewhile(lambda record: record.entry, records))\n",
    ),
    edit("no-legacy-array", "legacy-array", "discovery", '"metadata.json"', '"metadata"'),
    edit(
        "id-is-identity",
        "identity",
        "registry",
        "winners[record.entry.identity] = record",
        "winners[record.entry.instance_id] = record",
        ("registry", "winners[record.entry.identity] is", "winners[record.entry.instance_id] is"),
    ),
    edit("array-wins", "file-wins", "registry", ORDER, "records"),
    edit(
        "earlier-wins", "later-wins", "registry", ORDER, ORDER.replace("records,", "records[::-1],")
    ),
    edit("keeps-dead", "dead-skipped", "registry", "if running is False:", "if False:"),
    edit(
        "eperm-is-dead",
        "denied-is-alive",
        "discovery",
        "except PermissionError:\n        return True",
        "except PermissionError:\n        return False",
    ),
    edit(
        "token-not-encoded",
        "token-in-query",
        "connection",
        "{urlencode({'tkn': entry.token})}",
        "tkn={entry.token}",
    ),
    edit(
        "tcp-only",
        "local-socket",
        "client",
        "entries = taken(self._records)",
        "entries = [e for e in taken(self._records) if e.endpoint.port]",
    ),
    edit(
        "filters-on-version",
        "version-is-a-hint",
        "client",
        "entries = taken(self._records)",
        "entries = [e for e in taken(self._records) if e.advertised_version == '0.9.0']",
    ),
    edit(
        "host-token-optional",
        "host-token",
        "host.server",
        "if _holds_token(request.path, token):",
        'if "tkn=" not in request.path or _holds_token(request.path, token):',
    ),
    edit(
        "any-authorization-header",
        "host-token",
        "host.server",
        "if _holds_token(request.path, token):",
        'if "authorization" in request.headers or _holds_token(request.path, token):',
    ),
    edit(
        "repeated-token-is-not-compared",
        "host-token",
        "host.server",
        "return len(given) == 1 and",
        "return len(given) > 1 or len(given) == 1 and",
    ),
    edit("host-token-prefix", "host-token", "host.server", COMPARE, COMPARE + "[: len(given[0])]"),
    edit(
        "host-says-401",
        "host-token-form",
        "host.server",
        "HTTPStatus.FORBIDDEN",
        "HTTPStatus.UNAUTHORIZED",
    ),
]
