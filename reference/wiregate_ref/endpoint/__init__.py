"""Which WebSocket URLs a client may send its bearer token to. Nothing here does any I/O.

>>> check_endpoint("ws://[::1]:4500/app")
Endpoint(secure=False, host='::1', port=4500, path='/app', authority='[::1]:4500', kind='loopback')
"""

from wiregate_ref.endpoint.hosts import HostKind, classify_host
from wiregate_ref.endpoint.urls import Endpoint, check_endpoint, split_authority

__all__ = ["Endpoint", "HostKind", "check_endpoint", "classify_host", "split_authority"]
