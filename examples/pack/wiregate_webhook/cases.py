from hypothesis import strategies as st

from wiregate.engine.probe import Probe
from wiregate.engine.properties import Inputs, generated
from wiregate.engine.vectors import Vectors
from wiregate.live.observing import Observer, observed
from wiregate.live.scene import Scene
from wiregate_webhook.reference import signed

vectors = Vectors("webhook")


@generated("webhook.signature", op="webhook.verify")
def longer_body(_: Inputs) -> st.SearchStrategy[Probe]:
    """A body with anything added is refused, and the one that was signed is accepted."""

    def probe(body: str, added: str) -> Probe:
        good = signed("key", 1000, body) | {"keys": ["key"], "now": 1000}
        bad = good | {"body": body + added}
        return Probe("webhook.verify", "webhook.signature", bad, None, ("signature",), good)

    return st.builds(probe, st.text(), st.text(min_size=1))


class ReceiverScene(Scene):
    needs = ("receiver.open", "receiver.rotate", "receiver.deliver")

    async def setup(self) -> None:
        self.old, self.new = (self.confine(None, "a key", "webhook.key-secrecy") for _ in range(2))
        self.receiver = await self.open("receiver", keys=[self.old])

    async def accepts(self, key: str, at_ms: int | None = None) -> bool:
        delivery = signed(key, (at_ms or self.clock.now_ms()) // 1000, "{}")
        return (await self.receiver.start("deliver", **delivery)).ok is not None


@observed("webhook-keys", "rotation", needs=())
class Rotation(Observer[ReceiverScene]):
    """Deliveries under both keys, before, during and after a rotation."""

    async def add_key(self) -> None:
        await self.scene.receiver.call("rotate", keys=[self.scene.old, self.scene.new])

    async def retire_key(self) -> None:
        await self.scene.receiver.call("rotate", keys=[self.scene.new])

    async def deliver(self) -> None:
        keys = {"old": self.scene.old, "new": self.scene.new}
        self.noted = {name for name, key in keys.items() if await self.scene.accepts(key)}
