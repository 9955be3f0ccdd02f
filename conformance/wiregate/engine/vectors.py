"""The cases in `spec/vectors`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from wiregate.engine.bindings import Bindings
from wiregate.engine.case import Case, CaseSource, Context
from wiregate.engine.files import Strict
from wiregate.engine.link import JsonObject
from wiregate.engine.probe import Diagnose, Plainer, Probe, b64, check_probe
from wiregate.engine.specfiles import spec_json


class Vector(Strict):
    """One input with its expected outcome. `spec/README.md` explains `$bytes` and `$between`."""

    id: str = Field(pattern=r"^[a-z0-9][a-z0-9.-]*$")
    rule: str
    op: str | None = Field(None, description="In place of the file's op.")
    params: JsonObject
    ok: JsonObject | None = Field(None, description="The expected result.")
    refused: list[str] | None = Field(None, min_length=1, description="The reasons that fit.")
    twin: str | None = Field(None, description="An accepted vector that differs in one thing.")
    refusal_breaks: str | None = Field(None, description="The rule broken by refusing this input.")
    basis: JsonObject | None = Field(None, description="What a binding needs to restate it.")

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        refuses = self.refused is not None
        if (self.ok is not None) == refuses or (self.twin is not None) != refuses:
            raise ValueError(f"{self.id} needs either ok, or refused and twin")
        return self


class VectorFile(Strict):
    """Language-neutral cases for one pure op or a few."""

    format: Literal[1]
    op: str
    vectors: list[Vector]


def join_bytes(pieces: Any) -> bytes:
    if isinstance(pieces, str):
        return pieces.encode()
    if isinstance(pieces, list):
        return b"".join(map(join_bytes, pieces))
    if "hex" in pieces:
        return bytes.fromhex(pieces["hex"])
    return join_bytes(pieces["repeat"]) * int(pieces["times"])


def expand(members: JsonObject) -> JsonObject:
    """`params` or `ok` as they travel: each `{"$bytes": ...}` becomes base64."""
    return {
        name: b64(join_bytes(value["$bytes"])) if name.endswith("_b64") else value
        for name, value in members.items()
    }


def load_vectors(name: str) -> dict[str, Vector]:
    file = VectorFile.model_validate(spec_json(f"vectors/{name}.json"))
    for vector in file.vectors:
        vector.op = vector.op or file.op
    return {vector.id: vector for vector in file.vectors}


def to_probe(vector: Vector, twin: Vector | None = None) -> Probe:
    return Probe(
        str(vector.op),
        vector.rule,
        expand(vector.params),
        None if vector.ok is None else expand(vector.ok),
        tuple(vector.refused or ()),
        expand(twin.params) if twin else None,
        vector.refusal_breaks,
        (twin.refusal_breaks or twin.rule) if twin else None,
    )


# Fits a vector to the user's binding, or gives None for one that does not apply under it.
Restate = Callable[[Vector, Bindings], Vector | None]


@dataclass(frozen=True)
class Vectors(CaseSource):
    """Every vector of one file."""

    name: str
    diagnose: Diagnose | None = None
    restate: Restate | None = None
    plainer: Plainer | None = None

    def cases(self, suite: str, bindings: Bindings) -> Iterator[Case]:
        stated, restate = load_vectors(self.name), self.restate or (lambda vector, _: vector)
        fitted = {name: restate(vector, bindings) for name, vector in stated.items()}
        for name, vector in fitted.items():
            if vector:
                twin = fitted[vector.twin] if vector.twin else None
                yield Case(
                    f"{suite}/{name}",
                    tuple(filter(None, (vector.rule, vector.refusal_breaks))),
                    name.replace("-", " "),
                    "vector",
                    partial(self._check, vector, twin),
                    frozenset({str(vector.op)}),
                )

    async def _check(self, vector: Vector, twin: Vector | None, context: Context, _: None) -> None:
        await check_probe(context, to_probe(vector, twin), self.diagnose, self.plainer)
