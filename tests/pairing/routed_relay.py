"""The reference relay on a port, with routes of its own for what an owner does."""

import asyncio
import secrets
import sys

from starlette.responses import JSONResponse

from wiregate_ref.clock import SystemClock
from wiregate_ref.pairing.binding import Binding
from wiregate_ref.pairing.ledger import Terms
from wiregate_ref.pairing.relay import Relay
from wiregate_ref.refusal import Refusal
from wiregate_ref.serving import serving

owners = {}
relay = Relay(
    SystemClock(), lambda asker: owners.get(asker.cookies.get("sid")), Binding(), Terms(600, 1)
)


async def act(request):
    body, owner = await request.json(), owners.get(request.cookies.get("sid"))
    response = JSONResponse({})
    try:
        match request.path_params["verb"]:
            case "login":
                owners[key := secrets.token_hex()] = body["user"]
                response.set_cookie("sid", key)
            case "decide":
                relay.ledger.decide(owner, body["code"], body["yes"])
            case "revoke":
                relay.switchboard.revoke(owner, body["id"])
    except Refusal:
        return JSONResponse({}, 404)
    return response


async def main():
    relay.app.add_route("/owner/{verb}", act, ["POST"])
    async with serving(relay.app, int(sys.argv[1])):
        await asyncio.Event().wait()


asyncio.run(main())
