import json

import pytest

from wiregate_ref.ahp.host.methods import Host
from wiregate_ref.ahp.host.sessions import Peer
from wiregate_ref.clock import SystemClock


@pytest.mark.parametrize("request_id", ["1e999", "NaN", "-Infinity"])
def test_it_never_answers_with_what_is_no_json(request_id):
    sent = []
    ping = '{"jsonrpc":"2.0","id":ID,"method":"ping","params":{"channel":"ahp-root://"}}'
    Host(SystemClock()).receive(Peer(sent.append, lambda: None), ping.replace("ID", request_id))
    assert json.loads(json.dumps(sent, allow_nan=False))[0]["error"]["code"] == -32700
