"""Who is connected to a relay, and whose messages go where. Nothing here does any I/O."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from wiregate_ref.pairing.binding import Binding, JsonObject
from wiregate_ref.pairing.ledger import Device, Ledger


@dataclass(frozen=True, eq=False)
class Party:
    """One connection: of a device, or with none, of the owner's own app."""

    owner: str
    device: Device | None
    deliver: Callable[[JsonObject], object]
    hang_up: Callable[[], object] = lambda: None


class Switchboard:
    """Messages are as they are on the wire. They pass unchanged, but for their sender's name."""

    def __init__(self, ledger: Ledger, binding: Binding) -> None:
        self._ledger, self._field = ledger, binding.field
        self._parties: list[Party] = []

    @contextmanager
    def connected(self, party: Party) -> Iterator[None]:
        self._parties.append(party)
        try:
            yield
        finally:
            self._parties = [other for other in self._parties if other is not party]

    def from_device(self, sender: Party, message: JsonObject) -> None:
        if sender.device is None or sender not in self._parties:
            return
        for party in self._parties:
            if party.device is None and party.owner == sender.owner:
                party.deliver(message | {self._field("device_id"): sender.device.id})

    def from_owner(self, owner: str, device_id: str, message: JsonObject) -> None:
        """The device is told who asks by the relay, whatever the message says."""
        device = self._ledger.owned(owner, device_id)
        for party in self._parties:
            if party.device == device:
                party.deliver(message | {self._field("owner"): owner})

    def revoke(self, owner: str, device_id: str) -> None:
        device = self._ledger.owned(owner, device_id)
        self._ledger.revoke(device)
        for party in [party for party in self._parties if party.device == device]:
            self._parties.remove(party)
            party.hang_up()
