"""The reference with no virtual clock. Its arguments name modules of `wiregate.refadapter`."""

import sys
from importlib import import_module

from wiregate_kit import serve
from wiregate_ref.refusal import Refusal

modules = [import_module(f"wiregate.refadapter.{name}") for name in sys.argv[1:]]
roles = {name: role for module in modules for name, role in module.ROLES.items()}
serve("real-time", "1", roles=roles, refusals=(Refusal,), virtual_clock=False)
