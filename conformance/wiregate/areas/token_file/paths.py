"""The `token-path` suite: the vectors, then the properties."""

import string
from collections.abc import Iterator
from functools import partial
from random import Random

from hypothesis import strategies as st

from wiregate.areas.token_file.binding import PathBinding
from wiregate.areas.token_file.diagnosis import diagnose_path
from wiregate.areas.token_file.oracle import CHECK_PATH, judge_path
from wiregate.engine.bindings import Bindings
from wiregate.engine.neighbours import aimed, any_case, one_edit, shorter, word
from wiregate.engine.probe import Probe
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.vectors import Vector, Vectors

MUSTS = tuple(f"token-path.{name}" for name in ("local", "absolute", "unc", "device-namespace"))
ADVICE = tuple(f"token-path.{name}" for name in ("characters", "device-name", "trailing-dot"))

NAMES = (
    *(
        "token",
        "token.txt",
        ".codex",
        "Users",
        "My Files",
        "a..b",
        "..a",
        "é",
        "トークン",
        "~",
        "$x",
    ),
    *("console", "null", "com10", "a.nul", "aux-1", "UNC", "pipe", "100%", "a#b", "(x86)", "[a]"),
)
DEVICES = ("con", "prn", "aux", "nul", "com1", "com5", "com9", "lpt1", "lpt4", "lpt9")
PREFIXES = (
    *("\\\\h.example\\s\\", "\\\\localhost\\c$\\", "\\\\?\\", "\\\\.\\", "\\??\\", "\\\\.\\pipe\\"),
    *(
        "\\\\?\\UNC\\h.example\\s\\",
        "\\",
        "\\\\",
        ".\\",
        "..\\",
        "~\\",
        "$HOME\\",
        "file:///",
        "C:",
    ),
)
EDITS = (*'\\\\//::..  ?*<>|"~$%\0\t\x1fÉKſ', "\\\\", "//", "C:")


def _platforms(bindings: Bindings) -> tuple[str, ...]:
    return bindings.get("token-path", PathBinding).platforms


def _for_bound_platform(vector: Vector, bindings: Bindings) -> Vector | None:
    return vector if vector.params["platform"] in _platforms(bindings) else None


vectors = Vectors("token-path", diagnose_path, _for_bound_platform)


def smaller(probe: Probe) -> Iterator[Probe]:
    for path in shorter(probe.params["path"]):
        candidate = judge_path(path, probe.params["platform"])
        if candidate and candidate.rule == probe.rule:
            yield candidate


def _near_valid(inputs: Inputs, rng: Random) -> Probe | None:
    platform = rng.choice(_platforms(inputs.bindings))

    def slashed(text: str) -> str:
        slashes = rng.choice(("\\", "\\", "/", "\\/")) if platform == "windows" else "/"
        return "".join(rng.choice(slashes) if each == "\\" else each for each in text)

    root = slashed(f"{rng.choice(string.ascii_letters)}:\\" if platform == "windows" else "\\")
    long_name = word(rng, string.ascii_letters, rng.randint(1, 200 if inputs.large else 60))
    rest = slashed("\\".join(rng.choices((*NAMES, long_name), k=rng.randint(1, 4))))
    valid = root + rest
    device = any_case(rng, rng.choice(DEVICES)) + rng.choice(("", "", ".txt", ".a.b"))
    changed = (
        valid,
        slashed(rng.choice(PREFIXES)) + rng.choice((rest, valid)),
        one_edit(rng, root, EDITS) + rest,
        one_edit(rng, valid, EDITS),
        valid + slashed(rng.choice((f"\\{device}", f"\\{device}", ".", ".\\t", " \\t"))),
    )
    accepted = judge_path(valid, platform)
    if accepted is None or accepted.ok is None:
        return None
    return judge_path(rng.choice(changed), platform, twin=valid)


path_property = partial(generated, op=CHECK_PATH, diagnose=diagnose_path, smaller=smaller)


@path_property(*MUSTS, examples=100)
def roots(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """Valid paths, and the same with another start or one edit, in either slash."""
    return aimed(partial(_near_valid, inputs), MUSTS)


@path_property(*ADVICE, examples=30)
def names(inputs: Inputs) -> st.SearchStrategy[Probe]:
    """An absolute path with a reserved character, a device's name or a dropped ending."""
    return aimed(partial(_near_valid, inputs), ADVICE)
