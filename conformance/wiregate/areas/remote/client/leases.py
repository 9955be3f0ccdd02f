"""Leases, and the masking that they give."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from wiregate.areas.remote import ROLE, needs
from wiregate.areas.remote.client.redaction import ended
from wiregate.areas.remote.client.scene import Connected, RemoteClientScene
from wiregate.live.cases import case
from wiregate.live.instance import Instance
from wiregate.live.observing import Observer
from wiregate.live.scenarios import Driver, scenario

REDACT = needs("redact")
# Plain words, so that no pattern for tokens masks them by luck.
SECRET, LONGER = "walnut", "maplewalnutbirch"
INSIDE = (SECRET, "maplew", "tbirch")  # Its middle, its start and its end.


async def _readable(client: Instance, secret: str) -> bool:
    text = (await client.call("redact", text=f"one {secret} two ({secret})\nx{secret}x"))["text"]
    return secret in text


@case(
    "remote-redaction.whole-connection",
    needs=REDACT,
    each={stage: stage for stage in ("handshake", "initialize", "account")},
)
async def masked_from_the_start(scene: RemoteClientScene, stage: str) -> None:
    """The token is masked while this stage waits, and still when the client is ready."""
    op, held = await scene.connect_held(stage)
    scene.check(not await _readable(scene.client, scene.token), f"it is readable at the {stage}")
    scene.proceed(held)
    await scene.connected(op)
    scene.check(not await _readable(scene.client, scene.token), "it is readable once ready")


@case("remote-redaction.whole-connection", "remote-redaction.counted", needs=REDACT)
async def old_connection_unmasks_nothing(scene: Connected) -> None:
    """Two generations share a token. The first one's end leaves it masked, as is the next token."""
    await scene.connect()
    await scene.pass_time(1_000, 200)
    scene.check(not await _readable(scene.client, scene.token), "it is readable")
    scene.rotate_token()
    await scene.connect()
    await scene.pass_time(1_000, 200)
    scene.check(not await _readable(scene.client, scene.token), "a new token is readable")


class LeaseScene(RemoteClientScene):
    needs = RemoteClientScene.needs + needs("lease", "release", "redact")

    async def lease(self, name: str, secret: str = SECRET) -> None:
        await self.client.call("lease", lease=name, secret=secret)

    async def release(self, name: str) -> None:
        await self.client.call("release", lease=name)

    async def redact(self, text: str) -> str:
        return str((await self.client.call("redact", text=text))["text"])


@case("remote-redaction.counted", each={"once": 1, "twice": 2})
async def two_leases_one_released(scene: LeaseScene, releases: int) -> None:
    """A word that was readable is leased twice. Releasing one lease leaves it masked."""
    scene.check(await _readable(scene.client, SECRET), "a word is masked with no lease on it")
    await scene.lease("first")
    await scene.lease("second")
    for _ in range(releases):
        await scene.release("first")
    scene.check(not await _readable(scene.client, SECRET), "it is readable, with one lease left")
    await scene.release("second")
    await scene.lease("third")
    for name in ("first", "second"):
        await scene.release(name)
    scene.check(not await _readable(scene.client, SECRET), "an ended lease released a later one")


@case("remote-redaction.counted")
async def many_secrets(scene: LeaseScene) -> None:
    """Each is masked, whatever its length and its characters, however often and late it comes."""
    secrets = ["qz", "q(z", "q*z[", "q\\z$", "Q z\n", "z\u00e9q", "qq" * 600]
    secrets += [f"{SECRET}{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    for number, secret in enumerate(secrets):
        await scene.lease(f"lease-{number}", secret)
    await scene.release("lease-8")
    del secrets[8]
    text = await scene.redact(" ." * 35_000 + "\n".join(secret * 12 for secret in secrets))
    left = [secret for secret in secrets if secret in text]
    scene.equal(left, [], "list of secrets that are readable")


@case("remote-redaction.counted", "remote-redaction.whole-connection")
async def lease_beside_a_connection(scene: LeaseScene) -> None:
    """A lease on the token outlives each end of a connection, and a connection outlives it."""
    await scene.lease("mine", scene.token)
    await scene.turned_away()
    for how in ("drop", "disconnect"):
        await scene.connect()
        if how == "drop":
            scene.server.link.end()
        else:
            await scene.disconnect()
        await ended(scene)
        scene.check(not await _readable(scene.client, scene.token), f"a {how} released the lease")
    await scene.connect()
    await scene.release("mine")
    scene.check(not await _readable(scene.client, scene.token), "a release unmasked the connection")


@case(
    "remote-redaction.longest-first",
    each={"shorter-first": (*INSIDE, LONGER), "longer-first": (LONGER, *INSIDE)},
)
async def one_secret_inside_another(scene: LeaseScene, secrets: tuple[str, ...]) -> None:
    """Neither end of the longer secret is left, in whichever order they were leased."""
    for secret in secrets:
        await scene.lease(secret, secret)
    await scene.lease("passing", "cedar")
    for _ in range(2):
        text = await scene.redact(f"one {LONGER} two")
        left = any(part in text for part in ("map", "aln", "rch"))
        scene.check(not left, f"part of it is left: {text}")
        await scene.release("passing")


@case("remote-redaction.encoded")
async def encoded_secret(scene: LeaseScene) -> None:
    """A secret with + / and = is masked as it is, and as common URL and JSON encoders spell it."""
    for name in ("released", "kept"):
        await scene.lease(name, "elm+oak/fir==")
    await scene.release("released")
    await scene.lease("other", "elm.oak~fir-ash_yew")
    plain = await scene.redact("elm+oak/fir==")
    scene.check("oak" not in plain, "the plain spelling is readable", "remote-redaction.counted")
    for spelling in (
        *("elm%2Boak%2Ffir%3D%3D", "elm%2boak%2ffir%3d%3d", "elm%2Boak/fir%3D%3D"),
        *('"elm+oak\\/fir=="', "elm\\u002Boak/fir==", "elm+oak/fir\\u003d\\u003d"),
        *("elm%2boak%2Ffir=%3D", "elm\\u002boak\\u002Ffir==", "elm.oak%7Efir-ash_yew"),
        *("elm%2Eoak~fir%2dash%5Fyew", "elm\\u002eoak\\u007Efir\\u002dash\\u005fyew"),
    ):
        text = await scene.redact(f"a{spelling}\n{spelling}z")
        scene.check("oak" not in text, f"{spelling} is readable")


@case("remote-redaction.per-client")
async def leases_are_not_shared(scene: LeaseScene) -> None:
    """A lease in one client masks nothing in another."""
    other, secret = await scene.open(ROLE, "other-client"), f"{SECRET}{scene.client.name}x"
    await scene.lease("lease", secret)
    scene.check(await _readable(other, secret), "the other client masks it")
    await other.call("lease", lease="lease", secret=secret)
    await other.call("release", lease="lease")
    await scene.close(other)
    masked = not await _readable(scene.client, secret)
    scene.check(masked, "its own client does not mask it", "remote-redaction.counted")


class LeaseObserver(Observer[LeaseScene]):
    def __init__(self, scene: LeaseScene) -> None:
        self._readable: Counter[str] = Counter()
        super().__init__(scene)

    def actions(self) -> dict[str, Callable[[], object]]:
        scene = self.scene
        secrets = {"first": SECRET, "second": SECRET, "longer": LONGER}
        return {
            **{f"lease-{name}": partial(scene.lease, name, text) for name, text in secrets.items()},
            **{f"release-{name}": partial(scene.release, name) for name in secrets},
            "show": partial(self._show, f"one {SECRET} two ({SECRET})", SECRET),
            "show-longer": partial(self._show, f"one {LONGER} two", "maple", "birch"),
        }

    def tally(self) -> Counter[str]:
        return self._readable.copy()

    async def _show(self, text: str, *parts: str) -> None:
        shown = await self.scene.redact(text)
        self._readable["readable"] += any(part in shown for part in parts)


@scenario("remote-leases", needs=(), examples=6)
async def leases(scene: LeaseScene) -> Driver:
    """Leases on equal and on nested secrets, taken and released in any order."""
    return LeaseObserver(scene).step
