"""The reference with no virtual clock. Its arguments name files of `spec/schemas/ops`."""

import sys
from importlib import import_module

from wiregate.engine.reference import adapter_modules
from wiregate_kit import serve
from wiregate_ref.refusal import Refusal

modules = [import_module(adapter_modules()[name]) for name in sys.argv[1:]]
roles = {name: role for module in modules for name, role in module.ROLES.items()}
serve("real-time", "1", roles=roles, refusals=(Refusal,), virtual_clock=False)
