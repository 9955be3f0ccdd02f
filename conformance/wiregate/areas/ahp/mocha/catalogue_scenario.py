"""Generated schedules of sessions and hosts."""

from wiregate.areas.ahp.mocha import catalogue as root
from wiregate.areas.ahp.mocha.scene import REFRESH_MS, MochaScene
from wiregate.areas.ahp.protocol import hosts
from wiregate.live.observing import Actions, Observer
from wiregate.live.scenarios import Driver, scenario


class Catalogue(Observer[MochaScene]):
    def __init__(self, ahp: MochaScene) -> None:
        self.ahp = ahp
        self._good = [ahp.host]
        self._unannounced = False
        super().__init__(ahp)

    def actions(self) -> Actions:
        ahp = self.ahp
        return {
            "announce": lambda: root.announce(ahp),
            "rename": lambda: root.rename(ahp.host, ahp.chat.session),
            "announce_and_remove": lambda: root.remove(ahp.host, root.announce(ahp)),
            "resource_request": lambda: root.declines_all(ahp),
        }

    async def look(self) -> set[str]:
        current = await self.ahp.catalogue() == self.ahp.listing(*self._good)
        return set() if current or self._unannounced else {"behind"}

    def _listings(self) -> list[int]:
        return [len(host.calls("listSessions")) for host in self._good]

    async def wait(self) -> None:
        before = self._listings()
        await self.ahp.pass_time_to(self.ahp.clock.now_ms() + REFRESH_MS // 2)
        if self._listings()[0] > before[0]:
            self.noted.add("listing")

    async def wait_for_refresh(self) -> None:
        before = self._listings()
        await self.wait()
        await self.ahp.until(
            lambda: all(new > old for new, old in zip(self._listings(), before, strict=True)),
            "each host to be listed",
        )
        self.noted, self._unannounced = {"listing"}, False

    async def add_silently(self) -> None:
        self.ahp.add_chat()
        self._unannounced = True

    async def good_host(self) -> None:
        self._unannounced = True
        self._good.append(await self.ahp.add_host(protocolVersion="0.7.0"))

    async def bad_host(self) -> None:
        hosts.answer_with(await self.ahp.add_host(), hosts.REFUSALS["internal"])

    async def restart(self) -> None:
        await self.ahp.restart()
        await self.ahp.refresh()
        self._unannounced = False

    async def redirect(self) -> None:
        await self.ahp.restart()
        await root.redirecting_host(self.ahp)
        self._unannounced = False


@scenario("ahp-catalogue", examples=2)
async def catalogue(ahp: MochaScene) -> Driver:
    """Sessions and hosts come and go, announced or not, while the clock moves."""
    await ahp.refresh()
    return Catalogue(ahp).step
