import re
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass

import httpx
import pytest

from tests.support.cli import WIREGATE
from wiregate_ref import pkce
from wiregate_ref.pairing.binding import DEVICE_GRANT


@dataclass
class Served:
    url: str
    sign_in: dict
    http: httpx.Client

    def start(self, name="Work laptop"):
        """The start's reply, and a function that claims it."""
        verifier = pkce.new_verifier()
        proof = {"code_challenge": pkce.challenge_of(verifier), "code_challenge_method": "S256"}
        started = self.http.post("/pair/start", data={"device_name": name, **proof}).json()
        claim = {"grant_type": DEVICE_GRANT, "device_code": started["device_code"]}
        claim["code_verifier"] = verifier
        return started, lambda: self.http.post("/pair/claim", data=claim)

    def cookie(self, owner="alice"):
        return {"cookie": f"wiregate_owner={self.sign_in[owner].rpartition('=')[2]}"}

    def form_token(self, user_code, owner="alice"):
        page = self.http.get(
            "/pair/approve", params={"code": user_code}, headers=self.cookie(owner)
        )
        return re.search('name="form" value="(.*?)"', page.text)[1]

    def approve(self, user_code):
        form = {"form": self.form_token(user_code), "code": user_code, "action": "approve"}
        assert self.http.post("/pair/approve", data=form, headers=self.cookie()).status_code == 303


@pytest.fixture
def serve_relay(tmp_path):
    """Starts `wiregate serve relay` for alice and bob. It must stop with nothing on stderr."""
    with ExitStack() as cleanup:

        def stop(process):
            process.terminate()
            assert process.communicate(timeout=60)[1] == ""

        def start(*options):
            command = [*WIREGATE, "serve", "relay", "--owner", "alice", "--owner", "bob", *options]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = subprocess.Popen(command, cwd=tmp_path, **pipes)
            cleanup.callback(stop, process)
            url, alice, bob = (process.stdout.readline().split()[-1] for _ in range(3))
            http = cleanup.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60))
            return Served(url, {"alice": alice, "bob": bob}, http)

        yield start
