"""The reference client behind an adapter that has no virtual clock."""

from wiregate.refadapter.remote import ROLES
from wiregate_kit import serve
from wiregate_ref.refusal import Refusal

serve("real-time", "1", roles=ROLES, refusals=(Refusal,), virtual_clock=False)
