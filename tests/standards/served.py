"""The reference's device server on other routes, with a route on which a test plays the user."""

import asyncio
import sys

from starlette.responses import Response

from wiregate_ref.clock import SystemClock
from wiregate_ref.serving import serving
from wiregate_ref.standards.binding import Binding
from wiregate_ref.standards.device_app import device_app
from wiregate_ref.standards.device_grants import DeviceGrants

grants = DeviceGrants(["tv", "printer"], "https://wiregate.invalid/device", expires_in=3)
app = device_app(grants, SystemClock(), Binding(device_authorization="/codes", token="/t"))


async def decide(request):
    grants.decide(**await request.json())
    return Response()


async def main():
    app.add_route("/decide", decide, ["POST"])
    async with serving(app) as port:
        print(f"http://127.0.0.1:{port}", flush=True)
        await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
