"""The ways in which teams put an action's members together before they sign them."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from wiregate.areas.canonical_json.dialects import Dialect
from wiregate_ref.digest.binding import V1_FIELDS, V2_FIELDS
from wiregate_ref.digest.signing import V2_LABEL

SEPARATORS = ("|", ":", ".", "\n", "", ",", " ", ";", "\0")
HASH_NAMES = ("args", "args_sha256", "args_hash", "args_digest", "argsHash", "argsSha256")
MAX_OTHER_MEMBERS = 8
_ID, _TOOL, _ARGS = V1_FIELDS


@dataclass(frozen=True)
class Scheme:
    names: tuple[str, ...] = V1_FIELDS
    shape: str = "object"  # Or "array", or "joined" by the separator.
    separator: str = ""
    version: int = 1
    args_digest: str = ""
    leading: str = ""  # The name of a member, or where else its text was found.
    lead: str = ""

    def message(
        self, action: Mapping[str, Any], dialect: Dialect, text: Callable[[str], str]
    ) -> bytes:
        """`text` gives a member's JSON in that dialect."""
        joined = self.shape == "joined"
        members = {"version": f'"{V2_LABEL}"'} if self.version == 2 else {}
        for name in self.names:
            if name == _ARGS and self.args_digest:
                hashed = hashlib.sha256(text(name).encode()).hexdigest()
                members[self.args_digest] = hashed if joined else f'"{hashed}"'
            else:
                members[name] = action[name] if joined and name != _ARGS else text(name)
        comma, colon = (", ", ": ") if dialect.spaces else (",", ":")
        if joined:
            body = self.separator.join(members.values())
        elif self.shape == "array":
            body = f"[{comma.join(members.values())}]"
        else:
            pairs = (dialect.string(n) + colon + members[n] for n in dialect.order(list(members)))
            body = f"{{{comma.join(pairs)}}}"
        return (self.lead + body + dialect.ending).encode()

    def settings(self) -> dict[str, Any]:
        """For a binding, unless the scheme has `mistakes`."""
        names = self.names
        if self.shape == "object":  # Their order does not matter.
            names = (*V1_FIELDS, *(name for name in names if name not in V1_FIELDS))
        return {
            "version": self.version,
            "envelope": self.shape,
            "members": () if self.version == 2 or names == V1_FIELDS else names,
            "args_digest": self.args_digest,
            "leading_member": self.leading,
        }

    def mistakes(self, action: Mapping[str, Any]) -> Iterator[str]:
        if missing := [name for name in V1_FIELDS if name not in self.names]:
            yield f"{' and '.join(missing)} must be signed too"
        if self.shape == "joined" and len(self.names) > 1:
            how = f"by {self.separator!r}" if self.separator else "end to end"
            yield f"{', '.join(self.names)} are joined {how}; sign them as a JSON object or array"
        if self.leading and self.leading not in action:
            yield f"{self.leading} and a dot are signed first; make that a member of the action"

    def twin_actions(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """Two different actions that give one message, if the scheme has such a pair."""
        base: dict[str, Any] = {_ID: "a1", _TOOL: "shell", _ARGS: {}}
        base |= {name: "x" for name in self.names if name not in base}
        for name, other in ((_ARGS, {"cmd": "rm"}), (_TOOL, "delete"), (_ID, "a2")):
            if name not in self.names:
                return base, base | {name: other}
        if self.shape != "joined":
            return None
        first, last = sorted(map(self.names.index, (_ID, _TOOL)))
        args = hashlib.sha256(b"{}").hexdigest() if self.args_digest else "{}"
        inner = (args if name == _ARGS else base[name] for name in self.names[first + 1 : last])
        between = self.separator.join(["", *inner, ""])
        one, other = self.names[first], self.names[last]
        return base | {one: "a", other: f"b{between}c"}, base | {one: f"a{between}b", other: "c"}


def _member_lists(
    action: Mapping[str, Any], others: list[str]
) -> Iterator[tuple[int, tuple[str, ...]]]:
    for size in range(len(others) + 1):
        for more in combinations(others, size):
            whole = set(others) - set(more) <= {"digest_kid"}
            cost = min(size, 1 if whole else 2)
            names = (*V1_FIELDS, *more)
            yield cost, names
            yield cost + 1, tuple(name for name in action if name in names)
            yield cost + 1, tuple(sorted(names))
    yield from ((1, pair) for pair in combinations(V1_FIELDS, 2))


def _shapes(names: tuple[str, ...]) -> Iterator[tuple[int, Scheme]]:
    yield 0, Scheme(names)
    yield 0, Scheme(names, "array")
    yield from ((1, Scheme(names, "joined", separator)) for separator in SEPARATORS)


def schemes(action: Mapping[str, Any], stamps: Mapping[str, str]) -> dict[Scheme, int]:
    """Each with how far it is from the spec's. `stamps` are texts that travel beside the action."""
    scalars = {n: v for n, v in action.items() if isinstance(v, str) and n != "signed_digest"}
    others = [name for name in scalars if name not in V1_FIELDS][:MAX_OTHER_MEMBERS]
    leads = {name: scalars[name] for name in others} | dict(stamps)
    found = {Scheme(): 0, Scheme((_ARGS,), "joined"): 1}
    if set(V2_FIELDS) <= action.keys():
        found |= {Scheme(V2_FIELDS, shape, version=2): 0 for shape in ("object", "array")}
    for far, names in _member_lists(action, others):
        for odd, scheme in _shapes(names):
            found.setdefault(scheme, far + odd)
    for scheme, cost in [pair for pair in found.items() if pair[1] <= 1]:
        for name in HASH_NAMES[: None if scheme.shape == "object" else 1]:
            if _ARGS in scheme.names and (name == _ARGS or name not in scheme.names):
                found[replace(scheme, args_digest=name)] = cost + 1
        if scheme.shape != "joined" or len(scheme.names) == 1:
            found |= {replace(scheme, leading=n, lead=f"{v}."): cost + 1 for n, v in leads.items()}
    return found
