"""msal takes no clock, and sleeps between polls. The ambient kit wakes it, and adds the CA."""

from asyncio import to_thread

from msal import PublicClientApplication

from wiregate_kit import Refused, serve


class Device:
    def __init__(self, instance):
        self.emit = instance.emit

    def open(self, p):
        self.id, self.issuer, self.scopes = p["client_id"], p["issuer"], [p["scope"]]

    async def authorize(self, _p):
        app = await to_thread(PublicClientApplication, self.id, oidc_authority=self.issuer)
        flow = await to_thread(app.initiate_device_flow, self.scopes)
        self.emit("prompt", user_code=flow["user_code"], verification_uri=flow["verification_uri"])
        result = await to_thread(app.acquire_token_by_device_flow, flow)
        if "access_token" not in result:
            raise Refused
        return {"access_token": result["access_token"]}


serve("msal", "", roles={"device-flow-client": Device}, refusals=(OSError,), ambient=True)
