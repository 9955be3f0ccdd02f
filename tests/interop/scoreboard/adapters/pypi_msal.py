import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msal
import requests

from wiregate_kit import Refused, serve


class Device:
    def __init__(self, instance):
        self.emit, self.root = instance.emit, Path(f"{instance.name}.pem")
        self.run = partial(asyncio.get_running_loop().run_in_executor, ThreadPoolExecutor(1))

    def open(self, params):
        self.params, self.http = params, requests.Session()
        self.root.write_text(params["ca_pem"])
        self.http.verify, self.http.trust_env = str(self.root), False

    async def authorize(self, _params):
        build = partial(msal.PublicClientApplication, instance_discovery=False)
        options = {"oidc_authority": self.params["issuer"], "http_client": self.http}
        app = await self.run(partial(build, self.params["client_id"], **options))
        flow = await self.run(app.initiate_device_flow, [self.params["scope"]])
        self.emit("prompt", user_code=flow["user_code"], verification_uri=flow["verification_uri"])
        result = await self.run(app.acquire_token_by_device_flow, flow)
        if "access_token" not in result:
            raise Refused
        return {"access_token": result["access_token"]}


serve("msal", "", roles={"device-flow-client": Device}, refusals=(OSError,), virtual_clock=False)
