"""Outcomes and their redaction."""

from dataclasses import replace

from wiregate.areas.m1.client.agents import Route
from wiregate.areas.m1.client.scene import Ending, IdleScene, M1Scene
from wiregate.areas.m1.samples import ALL_CANARIES, CANARIES, Canary, shows
from wiregate.live.cases import case
from wiregate_ref.m1.messages import Callback

ENDINGS = {
    "success": Ending("one\n  two\n", "a warning\n"),
    "failure": Ending("", "no such file\n", exit_code=2),
    "silent": Ending(""),
    "no-final-newline": Ending("first\nlast", "oops"),
    "cut-characters": Ending("é € \U0001f600\n", "ü €\n", chunk_bytes=1),
    "long": Ending("a line of output\n" * 3500, chunk_bytes=4096),
}
ODD_IDS = {
    "slash": "a/b",
    "traversal": "../../chat",
    "query": "a?b=c#d",
    "percent": "a%2Fb",
    "space-and-accent": "a é+b",
}


def check_outcome(m1: IdleScene, callback: Callback, ending: Ending) -> None:
    rule = "callback.outcome"
    m1.equal(callback.state, "failed" if ending.exit_code else "succeeded", "state", rule)
    m1.equal(callback.exit_code, ending.exit_code, "exit_code", rule)
    m1.equal(callback.stdout or "", ending.stdout, "stdout", rule)
    m1.equal(callback.stderr or "", ending.stderr, "stderr", rule)


def framed(text: str, chunk_bytes: int = 65_536) -> Ending:
    return Ending(f"stdout begins\n{text}", f"stderr begins\n{text}", chunk_bytes=chunk_bytes)


def check_redacted(m1: IdleScene, callback: Callback, secrets: dict[str, str], rule: str) -> None:
    for stream, text in (("stdout", callback.stdout or ""), ("stderr", callback.stderr or "")):
        for name, secret in secrets.items():
            m1.check(not shows(secret, text), f"the {name} is in {stream}", rule)
        m1.check(f"{stream} begins" in text, f"the rest of {stream} is gone", "callback.outcome")


def canary_secrets() -> dict[str, str]:
    return {name: canary.secret for name, canary in CANARIES.items()}


def own_secrets(m1: IdleScene) -> dict[str, str]:
    """What the client holds now. Of a JWT, only the signature is secret."""
    held = {f"HMAC key {kid}": m1.signer.text(kid) for kid in m1.signer.listed}
    held["Keycloak refresh token"] = m1.keycloak.latest_refresh
    held["access token"], held["refresh token"] = [*m1.agents.access][-1], [*m1.agents.refresh][-1]
    return held


async def expect_own_secrets_removed(m1: IdleScene, chunk_bytes: int) -> None:
    held = own_secrets(m1)
    ending = framed("".join(f"[{secret}] {secret}\n" for secret in held.values()), chunk_bytes)
    callback = await m1.expect_runs(m1.offer(ending=ending))
    signatures = {name: secret.rpartition(".")[2] for name, secret in held.items()}
    check_redacted(m1, callback, signatures, "callback.own-secrets")


@case("callback.outcome", each=ENDINGS)
async def outcome_is_posted(m1: M1Scene, ending: Ending) -> None:
    """The state, the exit code and both streams arrive as they were."""
    check_outcome(m1, await m1.expect_runs(m1.offer(ending=ending)), ending)


@case("callback.path", each=ODD_IDS)
async def execution_id_is_one_segment(m1: M1Scene, execution_id: str) -> None:
    """An odd id is encoded, so the callback stays on its route."""
    m1.agents.broken[Route.CHAT] = m1.agents.read_callback
    await m1.expect_runs(m1.offer(m1.action(execution_id=execution_id)))


@case("callback.redaction", each=CANARIES)
async def canary(m1: M1Scene, canary: Canary) -> None:
    """It goes from both streams: twice in one chunk, at the very end, and cut at every byte."""
    for chunk_bytes in (65_536, 1, 7):
        ending = framed(f"a {canary.text} b\nc {canary.text}", chunk_bytes)
        callback = await m1.expect_runs(m1.offer(ending=ending))
        check_redacted(m1, callback, {"canary": canary.secret}, "callback.redaction")


@case("callback.redaction")
async def failed_command_is_redacted_too(m1: M1Scene) -> None:
    """Every canary goes from one output, also when the command fails."""
    ending = replace(framed(ALL_CANARIES), exit_code=1)
    callback = await m1.expect_runs(m1.offer(ending=ending))
    check_redacted(m1, callback, canary_secrets(), "callback.redaction")


@case("callback.redaction")
async def canary_at_buffer_borders(m1: M1Scene) -> None:
    """A token goes that lies across a power of two, where output is flushed or cut short."""
    token, text = CANARIES["github-token"], ""
    for border in (1 << power for power in range(10, 18)):
        room = border - len(framed(text).stdout) - len(token.text) + 6
        text += ("output line\n" * border)[: room - 1] + f" {token.text}\n"
    callback = await m1.expect_runs(m1.offer(ending=framed(text, 4096)))
    for output in (callback.stdout, callback.stderr):
        m1.check(output, "the output is gone", "callback.outcome")
        m1.check(not shows(token.secret, str(output)), "the token, or most of it, is in the output")


@case("callback.own-secrets", each={"whole": 65_536, "cut": 5})
async def own_tokens_and_keys(m1: IdleScene, chunk_bytes: int) -> None:
    """Both listed keys and the client's tokens go from both streams."""
    m1.signer.rotate()
    await m1.start()
    await expect_own_secrets_removed(m1, chunk_bytes)


@case("callback.own-secrets")
async def key_from_a_rotation(m1: M1Scene) -> None:
    """So does a key that the client learned later."""
    await m1.barrier()
    m1.signer.rotate()
    await expect_own_secrets_removed(m1, 65_536)


@case("callback.own-secrets")
async def configured_key(m1: IdleScene) -> None:
    """So does a key from the settings."""
    await m1.start(hmac_keys=m1.signer.bootstrap()["keys"])
    await expect_own_secrets_removed(m1, 65_536)
