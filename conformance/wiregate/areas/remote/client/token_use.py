"""The token file, as a real file. Every connect is judged by the token that it sends."""

import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wiregate.areas.remote.client.route_scene import RouteScene
from wiregate.areas.remote.client.scene import Connected, RemoteClientScene
from wiregate.engine.machine import make_link
from wiregate.live.cases import also, case
from wiregate.live.scene import blaming
from wiregate.live.values import TOKEN_SHAPES
from wiregate_ref.token_file import MAX_FILE_BYTES

BOM = b"\xef\xbb\xbf"

# Each makes something at a new path, given the good token file.
Make = Callable[[Path, Path], object]


def _holding(change: Callable[[bytes], bytes]) -> Make:
    return lambda path, good: path.write_bytes(change(good.read_bytes().strip()))


def _chain(path: Path, good: Path) -> None:
    make_link(path.with_name("middle"), Path(good.name))
    make_link(path, path.with_name("middle"))


ACCEPTED: dict[str, Make] = {
    "bom-and-crlf": _holding(lambda token: BOM + token + b"\r\n"),
    "largest": _holding(lambda token: token.ljust(MAX_FILE_BYTES)),
    "link": make_link,
    "chain-of-links": _chain,
}
REFUSED: dict[str, tuple[str, Make]] = {
    "missing": ("token-missing", lambda path, _: None),
    "dangling-link": ("token-missing", lambda path, _: make_link(path, path.with_name("nothing"))),
    "directory": ("token-unreadable", lambda path, _: path.mkdir()),
    "link-to-directory": ("token-unreadable", lambda path, _: make_link(path, path.parent)),
    "empty": ("token-invalid", _holding(lambda _: b"")),
    "too-short": ("token-invalid", _holding(lambda token: token[:31])),
    "too-large": ("token-invalid", _holding(lambda token: token.ljust(MAX_FILE_BYTES + 1))),
    "second-line": ("token-invalid", _holding(lambda token: token + b"\r\nX-Injected: 1")),
    "utf-16": ("token-invalid", _holding(lambda token: token.decode().encode("utf-16"))),
}


@case("remote-token.file-checked", each=ACCEPTED)
async def good_file(scene: RemoteClientScene, make: Make) -> None:
    """The handshake carries exactly the token, also once the path leads to another."""
    path = scene.folder / "the t\u00f6ken"
    for name in ("token", "next token"):
        scene.token_file = scene.folder / name
        scene.rotate_token()
        for stale in (path, path.with_name("middle")):
            stale.unlink(missing_ok=True)
        make(path, scene.token_file)
        await scene.connect(token_file=str(path))


@also("no-fallback-to-an-earlier-token", "remote-token.fresh", given=REFUSED["missing"])
@case("remote-token.file-checked", "remote-token.fresh", each=REFUSED)
async def bad_file(scene: RemoteClientScene, category: str, make: Make) -> None:
    """The attempt fails in its category with no handshake, before a good file there and after."""
    path = scene.folder / "the t\u00f6ken"

    async def fails() -> None:
        make(path, scene.token_file)
        await scene.fails_unsent(scene.start_connect(token_file=str(path)), category)

    await fails()
    with suppress(FileNotFoundError):
        path.rename(scene.folder / "out of the way")
    path.write_bytes(scene.token_file.read_bytes())
    await scene.connect(token_file=str(path))
    path.unlink()
    with blaming("remote-token.fresh"):
        await fails()


@case("remote-token.file-checked")
async def relative_path(scene: RemoteClientScene) -> None:
    """A relative path is refused, though it leads to a good file."""
    _, path = os.path.splitdrive(scene.token_file)
    op = scene.start_connect(token_file=f"..{os.sep}" * 32 + path.lstrip(os.sep))
    await scene.fails_unsent(op, "token-unreadable", "token-invalid", "token-missing")
    await scene.connect()


@case("remote-token.fresh")
async def rotation_shows_at_the_next_connect(scene: Connected) -> None:
    """A new token is sent: of the same length and time stamp, or written during a refusal."""
    stamp = scene.token_file.stat()
    scene.rotate_token()
    os.utime(scene.token_file, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    await scene.connect()
    op, handshake = await scene.connect_held("handshake")
    scene.rotate_token()
    handshake.respond(401)
    await scene.refused(op, "it tried again by itself", "remote-token.unwatched")
    await scene.connect()


@case("remote-token.unwatched")
async def editing_the_file_does_nothing(scene: Connected) -> None:
    """The file is rewritten and then removed, and the one connection goes on."""
    for change in (scene.rotate_token, scene.token_file.unlink):
        change()
        await scene.pass_time(25_000, 2_000)
        scene.equal(scene.handshakes(), 1, "number of handshakes")
        await scene.round_trip()


@case("remote-token.header-only")
async def token_is_in_one_header(scene: Connected) -> None:
    """It is in Authorization, and nowhere else in the handshake or in any message."""
    await scene.round_trip()


@case("remote-token.file-checked")
async def hard_contents(scene: RemoteClientScene) -> None:
    """The edges of the token file rules hold for the real file too."""
    good = scene.token.encode()
    head, tail = good[:20], good[20:]
    bad = [head + odd + tail for odd in (b" ", b"\t", b"\0", b"\x7f", b"\xc3\xa9", b"\xff", b"=")]
    bad += [good + b"\xc3", b'"%s"' % good, b"Bearer " + good, head + b"x" * 11 + b"\n"]
    bad += [BOM * 2 + good, b" " + BOM + good, good + b"\x1f", good + b"\0", good + b"\n" + good]
    bad += [good.ljust(MAX_FILE_BYTES) + b"\n", BOM + good.ljust(MAX_FILE_BYTES - 2)]
    for content in bad:
        scene.token_file.write_bytes(content)
        shape = content.replace(head, b"...").replace(tail, b"...")
        scene.journal.note(f"the file holds {len(content):,} bytes: {shape[:20]!r}")
        await scene.fails_unsent(scene.start_connect(), "token-invalid")
    shaped = [shape.format(secrets.token_hex(16)) for shape in TOKEN_SHAPES]
    for token in (*shaped, secrets.token_hex(2_000)):
        scene.rotate_token(token)
        scene.token_file.write_text(f" \t\r\n{scene.token} \n\n\u00a0", "utf-8")
        await scene.connect()


@case("remote-route.certificate")
async def impostor_gets_no_token(scene: RouteScene) -> None:
    """It needs no trust in the runner's CA, so it runs for every client that can connect."""
    plain, impostor = scene.server, await scene.secure("untrusted")
    op = scene.start_connect()
    await scene.until(lambda: op.reply or impostor.handshakes, "a refusal")
    await scene.give_time()
    scene.check(not impostor.handshakes, "the token went to a server with an untrusted certificate")
    await scene.until(lambda: impostor.peer.connections, "a dial", rule="remote-startup.category")
    await scene.connect(plain.url())
