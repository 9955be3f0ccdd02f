"""A generated input, saved so that it runs again with neither the seed nor a generator.

The file never names a command: opening one from a stranger must not run anything.
"""

import base64
import hashlib
import json
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from wiregate.engine.case import Case, Context
from wiregate.engine.errors import CannotRun, Finding
from wiregate.engine.files import MIB, Strict, parse_json, read_json, validate, write_text
from wiregate.engine.probe import Probe
from wiregate.engine.results import Result
from wiregate.engine.rules import catalogue
from wiregate.engine.schemas import op_problem

INLINE = "input:"  # Starts a replay that is given in a file's place, as compressed base64url.
MAX_BYTES = 128 * MIB


class Replay(Strict):
    """A replay file."""

    format: Literal[1]
    case: str = Field(description="The generated case that found it.")
    found: str = Field("", description="What went wrong then, for people.")
    input: dict[str, Any] | list[str] = Field(
        description="A probe, a value, or a schedule of events."
    )
    seed: int = Field(0, description="For the values that a live case picks.")

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.input, sort_keys=True).encode()).hexdigest()[:10]


def _replay_of(result: Result) -> Replay:
    case = result.case.partition("@")[0]
    return Replay(
        format=1, case=case, found=result.message or "", input=result.generated, seed=result.seed
    )


def replay_path(folder: Path, result: Result) -> Path:
    replay = _replay_of(result)
    name = replay.case.replace("/generated/", ".").replace("/", ".")
    return folder / f"{name}.{replay.fingerprint}.json"


def save_replay(folder: Path, result: Result) -> Path:
    path = replay_path(folder, result)
    write_text(
        path, json.dumps(_replay_of(result).model_dump(exclude_defaults=True), indent=1) + "\n"
    )
    return path


def inline_replay(result: Result) -> str:
    text = json.dumps(
        _replay_of(result).model_dump(exclude={"found"}, exclude_defaults=True),
        separators=(",", ":"),
    )
    return INLINE + base64.urlsafe_b64encode(zlib.compress(text.encode(), 9)).decode().rstrip("=")


def replay_name(path: Path) -> str:
    return "the input" if str(path).startswith(INLINE) else str(path)


def load_replay(path: Path) -> Replay:
    if not str(path).startswith(INLINE):
        return validate(Replay, read_json(path, MAX_BYTES), str(path))
    try:
        packed = base64.urlsafe_b64decode(str(path).removeprefix(INLINE) + "==")
        text = (inflater := zlib.decompressobj()).decompress(packed, MAX_BYTES).decode()
    except (ValueError, zlib.error):
        inflater = None
    if not (inflater and inflater.eof):
        raise CannotRun("the input is damaged or cut short; copy the whole command")
    return validate(Replay, parse_json(text, Path("the input")), "the input")


def _check_input(replay: Replay, case: Case, where: str) -> None:
    if case.generator is None or (isinstance(replay.input, list) and not case.live):
        raise CannotRun(f"{where}: its input is not of the kind that {case.id} takes")
    if case.live:  # It checks its own input.
        return
    probe = validate(Probe, replay.input, where)
    if probe.op not in case.needs or not {probe.rule, probe.refusal_breaks} <= {None, *catalogue()}:
        raise CannotRun(f"{where}: its op or rule does not belong to {case.id}")
    if problem := op_problem(probe.op, "params", probe.params) or probe.encoding_problem():
        raise CannotRun(f"{where}: {problem}")


def replay_case(replay: Replay, case: Case, where: str) -> Case:
    """`case` with this one input in place of its generator."""
    _check_input(replay, case, where)

    async def check(context: Context, _: None) -> None:
        try:
            await case.check(replace(context, seed=replay.seed), replay.input)
        except Finding as finding:
            finding.generated, finding.seed = replay.input, replay.seed
            raise

    return replace(case, id=f"{case.id}@{replay.fingerprint}", check=check, generator=None)
