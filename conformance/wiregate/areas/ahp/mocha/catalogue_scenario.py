"""Generated schedules of sessions and hosts."""

from wiregate.areas.ahp.mocha import catalogue as root
from wiregate.areas.ahp.mocha.scene import REFRESH_MS, MochaScene
from wiregate.areas.ahp.protocol import hosts
from wiregate.live.observing import Actions, Observer, observed


@observed("ahp-catalogue", "catalogue", examples=2)
class Catalogue(Observer[MochaScene]):
    """Sessions and hosts come and go, announced or not, while the clock moves."""

    async def setup(self) -> None:
        self._good, self._unannounced = [self.scene.host], False
        await self.scene.refresh()

    def actions(self) -> Actions:
        ahp = self.scene
        return {
            "announce": lambda: root.announce(ahp),
            "rename": lambda: ahp.host.rename(ahp.chat.session),
            "announce_and_remove": lambda: ahp.host.unlist(root.announce(ahp)),
            "resource_request": lambda: root.declines_all(ahp),
        }

    async def look(self) -> set[str]:
        current = await self.scene.catalogue() == self.scene.listing(*self._good)
        return set() if current or self._unannounced else {"behind"}

    def _listings(self) -> list[int]:
        return [len(host.calls("listSessions")) for host in self._good]

    async def wait(self) -> None:
        before = self._listings()
        await self.scene.pass_time(REFRESH_MS // 2)
        if self._listings()[0] > before[0]:
            self.noted.add("listing")

    async def wait_for_refresh(self) -> None:
        before = self._listings()
        await self.wait()
        await self.scene.until(
            lambda: all(new > old for new, old in zip(self._listings(), before, strict=True)),
            "each host to be listed",
        )
        self.noted, self._unannounced = {"listing"}, False

    async def add_silently(self) -> None:
        self.scene.add_chat()
        self._unannounced = True

    async def good_host(self) -> None:
        self._unannounced = True
        self._good.append(await self.scene.add_host(protocolVersion="0.7.0"))

    async def bad_host(self) -> None:
        hosts.answer_with(await self.scene.add_host(), hosts.REFUSALS["internal"])

    async def restart(self) -> None:
        await self.scene.restart()
        await self.scene.refresh()
        self._unannounced = False

    async def redirect(self) -> None:
        await self.scene.restart()
        await root.redirecting_host(self.scene)
        self._unannounced = False
