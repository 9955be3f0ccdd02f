"""An adapter for the PyPI package rfc8785."""

import json

import rfc8785

from wiregate_kit import Params, serve


def canonicalize(params: Params) -> Params:
    return {"canonical": rfc8785.dumps(json.loads(params["json"].decode()))}


ops = {"canonicalize": canonicalize}
serve("PyPI rfc8785", rfc8785.__version__, ops, refusals=(ValueError, RecursionError))
