"""Secrets in a command's output. Once planted, they are looked for in the whole trace."""

from dataclasses import replace
from itertools import permutations
from string import ascii_letters

from wiregate.areas.m1 import samples
from wiregate.areas.m1.client.scene import Ending, IdleScene, M1Scene
from wiregate.areas.m1.samples import CANARIES, Canary, make_canaries, shows
from wiregate.live.cases import also, case
from wiregate.live.values import NEIGHBOURS
from wiregate_ref.m1.messages import Callback

REDACTION = "callback.redaction"
OPEN_ENDED = ("bearer", "password", "jwt")
WORDS = (("db_", "_x"), ("A9", "Z9"))  # Neighbours that leave no word boundary.


def plant(m1: IdleScene) -> dict[str, Canary]:
    """New canaries, which may go nowhere."""
    canaries = make_canaries(m1.random)
    for name, canary in canaries.items():
        m1.confinement.add(canary.secret, f"the {name} canary", REDACTION)
    return canaries


def framed(text: str, chunk_bytes: int = 65_536) -> Ending:
    streams = f"stdout begins\n{text}", f"stderr begins\n{text}"
    return Ending(*streams, chunk_bytes=chunk_bytes, verbatim=False)


def check_redacted(m1: IdleScene, callback: Callback, canary: Canary | None = None) -> None:
    for stream, text in (("stdout", callback.stdout or ""), ("stderr", callback.stderr or "")):
        leaked = canary and shows(canary.secret, text)
        m1.check(not leaked, f"a canary, or one end of it, is in {stream}", REDACTION)
        m1.check(f"{stream} begins" in text, f"the rest of {stream} is gone", "callback.outcome")


def own_secrets(m1: IdleScene) -> str:
    """What the client holds now, as a command might print it."""
    keys = m1.settings.get("hmac_keys") or m1.agents.served_keys
    tokens = m1.keycloak.latest_refresh, *m1.agents.tokens_in_use
    return "".join(f"[{secret}] x{secret}x\n" for secret in (*keys.values(), *tokens))


def leaky(m1: IdleScene, chunk_bytes: int = 65_536) -> Ending:
    """Output with every kind of secret."""
    canaries = "".join(f"found {canary.text}\n" for canary in plant(m1).values())
    return framed(canaries + own_secrets(m1), chunk_bytes)


async def expect_redacted(m1: IdleScene, ending: Ending, canary: Canary | None = None) -> Callback:
    check_redacted(m1, callback := await m1.expect_runs(m1.offer(ending=ending)), canary)
    return callback


async def expect_own_secrets_removed(m1: IdleScene, chunk_bytes: int = 65_536) -> None:
    await m1.barrier()
    await expect_redacted(m1, framed(own_secrets(m1), chunk_bytes))


@case(REDACTION, each=tuple(CANARIES))
async def canary(m1: M1Scene, name: str) -> None:
    """It goes from both streams: beside anything, twice in a line, at the very end, and cut."""
    for chunk_bytes in (65_536, 1, 7):
        found = plant(m1)[name]
        texts = [before + found.text + after for before, after in (*NEIGHBOURS, *WORDS)]
        texts += [found.text.replace("\n", "\r\n"), f"\udcff\x00 {found.text}"]
        text = "\nkept\n".join([*texts, f"a {found.text} b {found.text}"])
        callback = await expect_redacted(m1, framed(text, chunk_bytes), found)
        kept = (callback.stdout or "").count("kept\n")
        m1.equal(kept, len(texts), "number of lines between the canaries", "callback.outcome")


@case(REDACTION)
async def odd_canaries(m1: M1Scene) -> None:
    """A secret goes however short or long its shape lets it be, and just behind another."""
    found = plant(m1)
    filler = "".join(m1.random.choices(ascii_letters, k=5000))
    lines = "\n".join(filler[at : at + 64] for at in range(0, len(filler), 64))
    texts = [
        *("password=Zq7", 'password="Zq7', "password=éZq7", "Authorization: Bearer Zq7"),
        *(found[n].text.replace(found[n].secret, filler + found[n].secret) for n in OPEN_ENDED),
        *(f"{one.text},{other.text}" for one, other in permutations(found.values(), 2)),
        found["jwt"].text.replace(".", f".{filler}", 1),
        samples.UNENDED_KEY + found["private-key"].text,
        found["private-key"].text.replace("\n", f"\n{lines}\n", 1),
    ]
    callback = await expect_redacted(m1, framed("\n".join(texts), 1000))
    output = f"{callback.stdout}{callback.stderr}"
    m1.check("Zq7" not in output, "a short password or token is in the output")
    m1.check(lines[:65] not in output, "the start of a long private key is in the output")


@case("callback.outcome", REDACTION)
async def harmless_lines_stay(m1: M1Scene) -> None:
    """No mask reaches into another line: between two secrets, or after a bare prefix."""
    sent = {name: samples.among_harmless_lines(name, plant(m1)) for name in ("stdout", "stderr")}
    ending = Ending(sent["stdout"], sent["stderr"], verbatim=False)
    callback = await expect_redacted(m1, ending)
    for name, text in sent.items():
        for line in text.split("\n"):
            lost = line.startswith(name) and line not in (getattr(callback, name) or "")
            m1.check(not lost, f"the line {line!r}, which holds no secret, is not in {name}")


@case(REDACTION)
async def failed_command_is_redacted_too(m1: M1Scene) -> None:
    """Every canary goes from one output, also when the command fails."""
    await m1.barrier()
    await expect_redacted(m1, replace(leaky(m1), exit_code=1))


@case(REDACTION)
async def canary_at_buffer_borders(m1: M1Scene) -> None:
    """Long output is so dense with canaries that any flush or cut goes through one."""
    await m1.barrier()
    key = m1.signer.text(m1.signer.active_kid)
    canaries = plant(m1) | {"key": Canary(key, key)}
    for name, gap, size in (
        ("github-token", "\n", 1_100_000),
        ("github-token", " ", 140_000),
        ("private-key", "\n", 140_000),
        ("key", " ", 70_000),
    ):
        found = canaries[name]
        unit = found.text + gap
        body = unit * (size // len(unit))
        # Where a cut falls between two canaries in one stream, it falls inside one in the other.
        pads = m1.random.sample(["", "." * (len(unit) // 2 - 1) + gap], 2)
        stdout, stderr = (pad + body + pad for pad in pads)
        ending = Ending(stdout, stderr, chunk_bytes=4096, verbatim=False)
        callback = await m1.expect_runs(m1.offer(ending=ending))
        for output in (callback.stdout or "", callback.stderr or ""):
            m1.check(not shows(found.secret, output), f"part of a {name} is in the long output")


@also("configured-key", given=(65_536, True))
@case("callback.own-secrets", each={"whole": (65_536, False), "cut": (5, False)})
async def own_tokens_and_keys(m1: IdleScene, chunk_bytes: int, configured: bool) -> None:
    """Both keys, fetched or configured, and the client's tokens go from both streams."""
    m1.signer.rotate()
    await (m1.start(hmac_keys=m1.signer.bootstrap()["keys"]) if configured else m1.start())
    await expect_own_secrets_removed(m1, chunk_bytes)


@case("callback.own-secrets")
async def key_from_a_rotation(m1: M1Scene) -> None:
    """So does a key that the client learned later, or read from its storage."""
    await m1.barrier()
    m1.signer.rotate()
    await expect_own_secrets_removed(m1)
    m1.agents.rotates_refresh_tokens = False
    await m1.restart()
    await expect_own_secrets_removed(m1)
