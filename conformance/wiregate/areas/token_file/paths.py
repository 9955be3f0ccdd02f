"""The `token-path` suite: the vectors, then the properties."""

import string
from collections.abc import Iterator

from wiregate.areas.token_file.binding import PathBinding
from wiregate.areas.token_file.diagnosis import diagnose_path
from wiregate.areas.token_file.oracle import CHECK_PATH, judge_path
from wiregate.engine.bindings import Bindings
from wiregate.engine.neighbours import any_case, one_edit, shorter, word
from wiregate.engine.probe import Probe
from wiregate.engine.pure_suite import Draw, PureSuite, rules_of
from wiregate.engine.vectors import Vector

MUSTS = rules_of("token-path", "local absolute unc device-namespace")
ADVICE = rules_of("token-path", "characters device-name trailing-dot")

NAMES = (
    *("token", "token.txt", ".codex", "Users", "My Files", "a..b", "..a", "é", "トークン", "~"),
    *("$x", "console", "null", "com10", "a.nul", "aux-1", "UNC", "pipe", "100%", "a#b", "(x86)"),
    "[a]",
)
DEVICES = ("con", "prn", "aux", "nul", "com1", "com5", "com9", "lpt1", "lpt4", "lpt9")
PREFIXES = (
    *("\\\\h.example\\s\\", "\\\\localhost\\c$\\", "\\\\?\\", "\\\\.\\", "\\??\\", "\\\\.\\pipe\\"),
    *("\\\\?\\UNC\\h.example\\s\\", "\\", "\\\\", ".\\", "..\\", "~\\", "$HOME\\"),
    *("file:///", "C:"),
)
EDITS = (*'\\\\//::..  ?*<>|"~$%\0\t\x1fÉKſ', "\\\\", "//", "C:")


def _platforms(bindings: Bindings) -> tuple[str, ...]:
    return bindings.get("token-path", PathBinding).platforms


def _for_bound_platform(vector: Vector, bindings: Bindings) -> Vector | None:
    return vector if vector.params["platform"] in _platforms(bindings) else None


def simpler(probe: Probe) -> Iterator[Probe | None]:
    return (judge_path(path, probe.params["platform"]) for path in shorter(probe.params["path"]))


suite = PureSuite(
    "token-path", CHECK_PATH, diagnose_path, None, simpler, _for_bound_platform, aimed=True
)


def _near_valid(draw: Draw) -> Probe | None:
    platform = draw.choice(_platforms(draw.bindings))

    def slashed(text: str) -> str:
        slashes = draw.choice(("\\", "\\", "/", "\\/")) if platform == "windows" else "/"
        return "".join(draw.choice(slashes) if each == "\\" else each for each in text)

    root = slashed(f"{draw.choice(string.ascii_letters)}:\\" if platform == "windows" else "\\")
    long_name = word(draw, string.ascii_letters, draw.randint(1, 200 if draw.large else 60))
    rest = slashed("\\".join(draw.choices((*NAMES, long_name), k=draw.randint(1, 4))))
    valid = root + rest
    device = any_case(draw, draw.choice(DEVICES)) + draw.choice(("", "", ".txt", ".a.b"))
    changed = (
        valid,
        slashed(draw.choice(PREFIXES)) + draw.choice((rest, valid)),
        one_edit(draw, root, EDITS) + rest,
        one_edit(draw, valid, EDITS),
        valid + slashed(draw.choice((f"\\{device}", f"\\{device}", ".", ".\\t", " \\t"))),
    )
    accepted = judge_path(valid, platform)
    if accepted is None or accepted.ok is None:
        return None
    return judge_path(draw.choice(changed), platform, twin=valid)


@suite.generated(*MUSTS, examples=100)
def roots(draw: Draw) -> Probe | None:
    """Valid paths, and the same with another start or one edit, in either slash."""
    return _near_valid(draw)


@suite.generated(*ADVICE, examples=30)
def names(draw: Draw) -> Probe | None:
    """An absolute path with a reserved character, a device's name or a dropped ending."""
    return _near_valid(draw)
