"""The reference's client and relay, with no virtual clock."""

from wiregate.refadapter import pairing_client, relay
from wiregate_kit import serve
from wiregate_ref.refusal import Refusal

ROLES = pairing_client.ROLES | relay.ROLES
serve("real-time", "1", roles=ROLES, refusals=(Refusal,), virtual_clock=False)
