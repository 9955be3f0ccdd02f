"""An adapter for a common recipe, and a wrong one: json.dumps with sorted keys."""

import json

from wiregate_kit import Params, serve


def canonicalize(params: Params) -> Params:
    value = json.loads(params["json"].decode())
    return {"canonical": json.dumps(value, sort_keys=True, separators=(",", ":")).encode()}


ops = {"canonicalize": canonicalize}
serve("json.dumps(sort_keys=True)", "", ops, refusals=(ValueError, RecursionError))
