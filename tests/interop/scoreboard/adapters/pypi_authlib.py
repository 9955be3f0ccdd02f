from threading import Thread

from authlib_app import device_app
from werkzeug.serving import make_server

from wiregate_kit import serve


class Server:
    def __init__(self, _instance):
        self.decisions = {}

    def open(self, params):
        app = device_app(params["client_ids"], params["expires_in"], self.decisions)
        self.http = make_server("127.0.0.1", 0, app, threaded=True)
        Thread(target=self.http.serve_forever, args=[0.01], daemon=True).start()
        return {"url": f"http://127.0.0.1:{self.http.port}"}

    def decide(self, params):
        self.decisions[params["user_code"]] = "alice", params["approved"]

    def close(self):
        self.http.shutdown()


serve("authlib", "", roles={"device-flow-server": Server}, virtual_clock=False)
