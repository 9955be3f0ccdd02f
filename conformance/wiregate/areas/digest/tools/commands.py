"""`canon`, `sign`, `verify` and `explain`: for settling W1 by hand. A refusal exits 1."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from wiregate.engine.errors import CannotRun
from wiregate.engine.options import ConfigFile
from wiregate_ref.refusal import Refusal

JsonFile = Annotated[Path, typer.Argument(metavar="FILE", help="JSON; - is standard input.")]
Capture = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="An action, alone or in JSON, events or a HAR; - is standard input."
    ),
]
KeyFile = Annotated[Path | None, typer.Option(metavar="F", help="A file that holds the key.")]
KeyEnv = Annotated[str, typer.Option(metavar="NAME", help="Or the variable that holds it.")]
KEY_VARIABLE = "WIREGATE_KEY"


@contextmanager
def _refusals(advice: str = "") -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        hint = advice if refusal.reason == "bad-digest" else ""
        typer.echo(f"refused ({refusal.reason}): {refusal}{hint}", err=True)
        raise typer.Exit(1) from None


def canon(file: JsonFile) -> None:
    """Write a JSON text's canonical bytes, with no final newline."""
    from wiregate.engine.files import read_start
    from wiregate_ref.canonical import MAX_BYTES, canonicalize

    with _refusals():
        sys.stdout.buffer.write(canonicalize(read_start(file, MAX_BYTES + 1)))


def sign(
    file: JsonFile,
    key_file: KeyFile = None,
    key_env: KeyEnv = KEY_VARIABLE,
    config: ConfigFile = None,
) -> None:
    """Print an action's digest, under the binding in wiregate.toml."""
    from wiregate.areas.digest.tools import capture
    from wiregate_ref import digest

    binding, action = capture.read_binding(config), capture.read_action(file)
    with _refusals():
        key = digest.read_key(capture.read_key_text(key_file, key_env), binding)
        typer.echo(digest.sign(action, key, binding))


def verify(
    file: Capture,
    key_file: KeyFile = None,
    key_env: KeyEnv = KEY_VARIABLE,
    keys_file: Annotated[
        Path | None, typer.Option(metavar="F", help="Or JSON: kid to key, or a bootstrap reply.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Check each captured action's signed_digest. A single key stands for any kid."""
    from wiregate.areas.digest.tools import capture
    from wiregate.areas.digest.tools.finding import find_actions
    from wiregate.engine.files import read_key_ring
    from wiregate_ref import canonical, digest

    binding, captured = capture.read_binding(config), capture.read_action(file)
    ring = read_key_ring(keys_file) if keys_file else None
    single = "" if keys_file else capture.read_key_text(key_file, key_env)
    with _refusals("; `wiregate explain` can tell why"):
        for found in (actions := find_actions(captured)):
            fields = canonical.loads(found.action)
            kid = fields.get("digest_kid") if isinstance(fields, dict) else None
            texts = {str(kid): single} if ring is None else ring
            keys = {name: digest.read_key(text, binding) for name, text in texts.items()}
            digest.verify(found.action, keys, binding)
    right = "The digest is" if len(actions) == 1 else f"All {len(actions)} digests are"
    typer.echo(f"{right} right. Expiry and approval were not checked.")


def explain(
    file: Capture,
    digest: Annotated[
        str | None, typer.Option(metavar="TEXT", help="If it is not in signed_digest.")
    ] = None,
    key_file: KeyFile = None,
    key_env: KeyEnv = KEY_VARIABLE,
    config: ConfigFile = None,
) -> None:
    """Find how the other side made a captured action's digest. Exits 1 if nothing fits."""
    from wiregate.areas.digest.guessing import guesses
    from wiregate.areas.digest.tools import capture
    from wiregate.areas.digest.tools.explain import NOTHING_FITS, explanation
    from wiregate.areas.digest.tools.finding import find_actions
    from wiregate_ref.canonical import loads
    from wiregate_ref.digest import signed_bytes

    binding, captured = capture.read_binding(config), capture.read_action(file)
    key = capture.read_key_text(key_file, key_env)
    with _refusals():
        actions = find_actions(captured)
        chosen = max(actions, key=lambda each: len(each.action))  # It shows the most traits.
        signed_bytes(action := chosen.action)
    if len(actions) > 1:
        typer.echo(f"Of the {len(actions)} actions in the capture, this is about the longest.\n")
    claimed = digest or loads(action).get("signed_digest")
    if not isinstance(claimed, str):
        raise CannotRun(f"{file} has no signed_digest; give it with --digest")
    found = guesses(action, key, claimed, chosen.beside)
    typer.echo("\n".join(explanation(found, binding, action, key)) if found else NOTHING_FITS)
    raise typer.Exit(0 if found else 1)


def register(app: typer.Typer) -> None:
    for command in (canon, sign, verify, explain):
        app.command()(command)
