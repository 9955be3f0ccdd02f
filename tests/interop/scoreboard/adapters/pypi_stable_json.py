"""Any package that turns a value into JSON bytes. Its name and its function are the arguments."""

import json
import sys
from importlib import import_module

from wiregate_kit import serve

dumps = getattr(import_module(sys.argv[1]), sys.argv[2])
ops = {"canonicalize": lambda params: {"canonical": dumps(json.loads(params["json"].decode()))}}
serve(sys.argv[1], "", ops, refusals=(ValueError, RecursionError, OverflowError))
