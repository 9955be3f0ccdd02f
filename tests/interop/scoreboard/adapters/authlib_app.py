"""Authlib is a toolkit. This is the storage that it asks an application for, and nothing more."""

import os
import time

from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2 import rfc8628
from authlib.oauth2.rfc6749 import ClientMixin
from flask import Flask

os.environ["AUTHLIB_INSECURE_TRANSPORT"] = "1"  # It serves http on loopback.


class Client(str, ClientMixin):
    def get_client_id(self):
        return str(self)

    def get_allowed_scope(self, scope):
        return scope or ""

    def check_endpoint_auth_method(self, method, endpoint):
        return method == "none"

    def check_grant_type(self, grant_type):
        return grant_type == rfc8628.DEVICE_CODE_GRANT_TYPE


def device_app(client_ids, expires_in, decisions):
    credentials = {}

    class Endpoint(rfc8628.DeviceAuthorizationEndpoint):
        EXPIRES_IN = expires_in

        def get_verification_uri(self):
            return "https://wiregate.invalid/device"

        def save_device_credential(self, client_id, scope, data):
            own = {"client_id": client_id, "scope": scope, "expires_at": time.time() + expires_in}
            credentials[data["device_code"]] = rfc8628.DeviceCredentialDict(data | own)

    class Grant(rfc8628.DeviceCodeGrant):
        query_device_credential = credentials.get
        query_user_grant = decisions.get

        def delete_device_credential(self, credential):
            del credentials[credential["device_code"]]

        def should_slow_down(self, credential):
            return False

    app, clients = Flask(__name__), {name: Client(name) for name in client_ids}
    server = AuthorizationServer(app, clients.get, lambda token, request: None)
    server.register_endpoint(Endpoint)
    server.register_grant(Grant)
    name = Endpoint.ENDPOINT_NAME
    app.post(f"/{name}")(lambda: server.create_endpoint_response(name))
    app.post("/token", endpoint="token")(lambda: server.create_token_response())
    return app
