"""Leases, and the masking that they give."""

from functools import partial

from wiregate.areas.remote import ROLE, needs
from wiregate.areas.remote.client.redaction import WHOLE, ended
from wiregate.areas.remote.client.scene import RemoteClientScene
from wiregate.live.cases import case
from wiregate.live.observing import Actions, Observer, observed

# Plain words, so that no pattern for tokens masks them by luck.
SECRET, LONGER = "walnut", "maplewalnutbirch"
INSIDE = (SECRET, "maplew", "tbirch")  # Its middle, its start and its end.
COUNTED = "remote-redaction.counted"


class MaskScene(RemoteClientScene):
    needs = RemoteClientScene.needs + needs("redact")

    async def redact(self, text: str) -> str:
        return str((await self.client.call("redact", text=text))["text"])

    async def masks(self, secret: str, when: str, rule: str | None = None) -> None:
        text = await self.redact(f"one {secret} two ({secret})\nx{secret}x")
        self.check(secret not in text, f"it is readable {when}", rule)


class SecretLeaseScene(MaskScene):
    needs = MaskScene.needs + needs("lease", "release")

    async def lease(self, name: str, secret: str = SECRET) -> None:
        await self.client.call("lease", lease=name, secret=secret)

    async def release(self, name: str) -> None:
        await self.client.call("release", lease=name)


@case(WHOLE, each=("handshake", "initialize", "account"))
async def masked_from_the_start(scene: MaskScene, stage: str) -> None:
    """The token is masked while this stage waits, and still when the client is ready."""
    op, held = await scene.connect_held(stage)
    await scene.masks(scene.token, f"at the {stage}")
    await scene.completes(op, held)
    await scene.masks(scene.token, "once ready")


@case(WHOLE, COUNTED)
async def old_connection_unmasks_nothing(scene: MaskScene) -> None:
    """Two generations share a token. The first one's end leaves it masked, as is the next token."""
    for rotates in (False, False, True):
        if rotates:
            scene.rotate_token()
        await scene.connect()
        await scene.pass_time(1_000, 200)
        await scene.masks(scene.token, "after a connect")


@case(COUNTED, each={"once": 1, "twice": 2})
async def two_leases_one_released(scene: SecretLeaseScene, releases: int) -> None:
    """A word that was readable is leased twice. Releasing one lease leaves it masked."""
    scene.check(SECRET in await scene.redact(f"a {SECRET}"), "a word is masked with no lease on it")
    await scene.lease("first")
    await scene.lease("second")
    for _ in range(releases):
        await scene.release("first")
    await scene.masks(SECRET, "with one lease left")
    await scene.release("second")
    await scene.lease("third")
    for name in ("first", "second"):
        await scene.release(name)
    await scene.masks(SECRET, "once ended leases are released again")


@case(COUNTED)
async def many_secrets(scene: SecretLeaseScene) -> None:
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


@case(COUNTED, WHOLE)
async def lease_beside_a_connection(scene: SecretLeaseScene) -> None:
    """A lease on the token outlives each end of a connection, and a connection outlives it."""
    await scene.lease("mine", scene.token)
    await scene.turned_away()
    for end in (scene.lose_connection, scene.disconnect):
        await scene.connect()
        await end()
        await ended(scene)
        await scene.masks(scene.token, "once a connection has ended, though it is leased")
    await scene.connect()
    await scene.release("mine")
    await scene.masks(scene.token, "after a release, though it is connected")


@case("remote-redaction.longest-first", each={"shorter-first": 1, "longer-first": -1})
async def one_secret_inside_another(scene: SecretLeaseScene, order: int) -> None:
    """Neither end of the longer secret is left, in whichever order they were leased."""
    for secret in (*INSIDE, LONGER)[::order]:
        await scene.lease(secret, secret)
    await scene.lease("passing", "cedar")
    for _ in range(2):
        text = await scene.redact(f"one {LONGER} two")
        left = any(part in text for part in ("map", "aln", "rch"))
        scene.check(not left, f"part of it is left: {text}")
        await scene.release("passing")


@case("remote-redaction.encoded")
async def encoded_secret(scene: SecretLeaseScene) -> None:
    """A secret with + / and = is masked as URL and JSON encoders spell it, alone or mixed."""
    for name in ("released", "kept"):
        await scene.lease(name, "elm+oak/fir==")
    await scene.release("released")
    await scene.lease("other", "elm.oak~fir-ash_yew")
    scene.check("oak" not in await scene.redact("elm+oak/fir=="), "it is readable as is", COUNTED)
    spellings = (
        *("elm%2Boak%2Ffir%3D%3D", "elm%2boak%2ffir%3d%3d", "elm%2Boak/fir%3D%3D"),
        *('"elm+oak\\/fir=="', "elm\\u002Boak/fir==", "elm+oak/fir\\u003d\\u003d"),
        *("elm%2boak%2Ffir=%3D", "elm\\u002boak\\u002Ffir==", "elm.oak%7Efir-ash_yew"),
        *("elm%2Eoak~fir%2dash%5Fyew", "elm\\u002eoak\\u007Efir\\u002dash\\u005fyew"),
    )
    for text in (*spellings, " ".join((*spellings, "elm+oak/fir==", "elm.oak~fir-ash_yew"))):
        scene.check("oak" not in await scene.redact(f"a{text}\n{text}z"), f"it is left in {text}")


@case("remote-redaction.per-client")
async def leases_are_not_shared(scene: SecretLeaseScene) -> None:
    """A lease in one client masks nothing in another."""
    other, secret = await scene.open(ROLE, "other-client"), f"{SECRET}{scene.client.name}x"
    await scene.lease("lease", secret)
    scene.check(secret in (await other.call("redact", text=secret))["text"], "the other masks it")
    await other.call("lease", lease="lease", secret=secret)
    await other.call("release", lease="lease")
    await scene.close(other)
    await scene.masks(secret, "in its own client", COUNTED)


@observed("remote-leases", "leases", needs=(), examples=6)
class LeaseObserver(Observer[SecretLeaseScene]):
    """Leases on equal and on nested secrets, taken and released in any order."""

    def actions(self) -> Actions:
        scene = self.scene
        secrets = {"first": SECRET, "second": SECRET, "longer": LONGER}
        return {
            **{f"lease-{name}": partial(scene.lease, name, text) for name, text in secrets.items()},
            **{f"release-{name}": partial(scene.release, name) for name in secrets},
            "show": partial(self._show, f"one {SECRET} two ({SECRET})", SECRET),
            "show-longer": partial(self._show, f"one {LONGER} two", "maple", "birch"),
        }

    async def _show(self, text: str, *parts: str) -> None:
        shown = await self.scene.redact(text)
        self.noted.update("readable" for part in parts if part in shown)
