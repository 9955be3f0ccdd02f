"""An adapter that uses the clocks of the Python kit. With an argument, it is ambient."""

import asyncio
import random
import sys
import threading
import time
from datetime import UTC, datetime
from time import monotonic

import httpx
import jwt
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from wiregate_kit import serve

KEY = "k" * 32


async def in_its_own_thread(seconds):
    loop, woke = asyncio.get_running_loop(), asyncio.Event()
    threading.Thread(
        target=lambda: (time.sleep(seconds), loop.call_soon_threadsafe(woke.set))
    ).start()
    await woke.wait()


WAITS = {
    "sleep": asyncio.sleep,
    "deadline": lambda seconds: asyncio.wait([asyncio.Future()], timeout=seconds),
    "job": lambda seconds: asyncio.get_running_loop().run_in_executor(None, time.sleep, seconds),
    "thread": in_its_own_thread,
}


def check(request):
    try:
        return JSONResponse(jwt.decode(request.query_params["token"], KEY, ["HS256"]))
    except jwt.ExpiredSignatureError:
        return JSONResponse({}, 401)


class Role:
    def __init__(self, instance):
        self.instance = instance

    def open(self, _p):
        pass

    async def wait(self, p):
        started = monotonic()
        await WAITS[p["how"]](p["seconds"])
        at = [time.time(), datetime.now(UTC).timestamp()]
        return {"at": at, "took": round(monotonic() - started, 3)}

    def random(self, _p):
        return {"sample": random.uniform(10, 20)}

    async def listen(self, _p):
        config = uvicorn.Config(Starlette(routes=[Route("/", check)]), port=0, log_level="error")
        self.server = uvicorn.Server(config)
        self.serving = asyncio.create_task(self.server.serve())

    async def present(self, p):
        port = self.server.servers[0].sockets[0].getsockname()[1]
        token = jwt.encode({"exp": p["exp"]}, KEY)
        async with httpx.AsyncClient(trust_env=False) as client:
            return {
                "status": (await client.get(f"http://127.0.0.1:{port}/?token={token}")).status_code
            }


serve("probe", "1", roles={"role": Role}, ambient=len(sys.argv) > 1)
