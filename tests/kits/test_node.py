"""The TypeScript kit, and the ambient kit around it."""

import base64
import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.kits.conversation import conversation
from tests.kits.node_build import AMBIENT_KIT, compiled, tsc
from wiregate.live.tls import ca_pem, server_context

PLAIN = """
const { serve } = require(process.argv[1]);
class Role {
  constructor(instance) { this.instance = instance; }
  open() {}
  nap(p) { setTimeout(() => this.instance.emit("woke"), p.ms); }
}
serve({ name: "plain", version: "1", roles: { role: Role } });
"""
EXTENSION = """
const vscode = require("vscode");
let runs = 0;
exports.activate = (context) => {
  const { registerCommand } = vscode.commands;
  registerCommand("count", async () => {
    await context.secrets.store("runs", String(++runs));
    return [vscode.workspace.getConfiguration("x").get("y"), context.globalState.get("kept")];
  });
  registerCommand("complain", () => void vscode.window.showErrorMessage("no"));
  registerCommand("sign-in", () => new Promise(() => vscode.env.openExternal("https://x.invalid")));
  registerCommand("panel", () => vscode.window.createWebviewPanel());
};
"""


@pytest.fixture
def call():
    with conversation(["node", Path(__file__).with_name("probe.mjs")]) as talk:
        yield talk


@pytest.fixture
def server():
    """Starts one that echoes the path, or that redirects. `paths` is what it was asked."""

    def start(certificate="good", location=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                made.paths.append(self.path)
                self.send_response(302 if location else 200)
                self.send_header("location", location or "")
                self.end_headers()
                self.wfile.write(self.path.encode())

        made = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        made.socket = server_context(certificate).wrap_socket(made.socket, server_side=True)
        made.paths, made.url = [], f"https://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        stack.callback(made.shutdown)
        return made

    with ExitStack() as stack:
        yield start


def test_it_is_idle_only_after_a_short_real_timer_and_reports_a_long_one():
    with conversation(["node", "-e", PLAIN, AMBIENT_KIT / "kit.js"]) as call:
        call("role.open", now_ms=0)
        call("role.nap", ms=60)
        assert call.advance(0) == {"due_ms": [], "idle": True, "real_timers": []}
        assert call.events == [("i1", "woke", {})]
        call("role.nap", ms=30_000)
        timer = {"where": "[eval]:6", "after_ms": 30_000, "due_ms": 30_000}
        assert call.advance(0)["real_timers"] == [timer]


def test_it_is_not_idle_while_other_threads_work(call):
    call("role.open", now_ms=0)
    for done, how in enumerate(["crypto", "subtle", "zlib", "file"], 1):
        call.start("role.work", how=how)
        assert any(call.advance(0)["idle"] for _ in range(10))
        assert len(call.events) == done, how


def test_each_kind_of_wait_is_on_its_own_instances_clock(call):
    call("role.open", instance="other", now_ms=0)
    call.start("role.wait", instance="other", how="timeout", ms=5)
    for how in ("timeout", "interval", "promised", "signal"):
        call("role.open", instance=how, now_ms=1000)
        waiting = call.start("role.wait", instance=how, how=how, ms=60_000)
        assert call.advance(60_999, instance=how)["due_ms"] == [61_000]
        assert call.advance(99_000, instance=how)["due_ms"] == []
        assert call.reply(waiting)["ok"] == {"at": [61_000] * 2, "took": [60_000] * 2}
    assert call.advance(0, instance="other")["due_ms"] == [5]


def test_random_follows_the_seed_and_then_the_fixed_sample(call):
    for name, seed in {"i1": 7, "i2": 7, "i3": 8}.items():
        call("role.open", instance=name, now_ms=0, jitter_seed=seed)
    one, same, other = (call("role.random", instance=name) for name in ("i1", "i2", "i3"))
    assert one == same != other
    call("clock.jitter", sample=1)
    assert 0.999 < call("role.random")["ok"]["sample"] < 1


@pytest.mark.parametrize("how", ["fetch", "https"])
def test_only_the_runners_peers_are_reached_and_their_certificates_count(call, server, how):
    good, bad, fixed = server(), server("wrong-name"), server()
    routes = {f"{fixed.url}/api": f"{good.url}/base"}
    call("role.open", now_ms=0, ca_pem=ca_pem(), routes=routes)
    assert call("role.get", how=how, url=f"{fixed.url}/api/x?y")["ok"] == {"text": "/base/x?y"}
    assert call("role.get", how=how, url=bad.url)["ok"] == {}
    plain = {fixed.url: good.url.replace("https", "http")}
    assert call("role.open", instance="i2", now_ms=0, routes=plain) == {"refused": {}}
    stranger = server()
    assert call("role.get", how=how, unnamed=stranger.server_port)["ok"] == {}
    assert call.events[-1][2] == {"host": "127.0.0.1", "port": stranger.server_port}
    assert stranger.paths == bad.paths == fixed.paths == []


def test_a_redirect_to_another_peer_is_not_hidden(call, server):
    first = server(location=f"{server().url}/there")
    call("role.open", now_ms=0, ca_pem=ca_pem())
    assert call("role.get", how="fetch", url=first.url)["ok"] == {"text": "/there"}


def test_a_command_is_reported_and_does_not_run(call, tmp_path):
    command = f"echo ran > {tmp_path / 'proof'}"
    call("role.open", now_ms=0)
    running = call.start("role.exec", command=command)
    call("role.finish", stdout_b64=base64.b64encode("é😀".encode()).decode(), chunk_bytes=1)
    assert call.reply(running)["ok"] == {"stdout": "é😀", "stderr": ""}
    assert "runs nothing" in call("role.exec_sync", command=command)["error"]["message"]
    assert call.events == [("i1", "spawn", {"command": command})] * 2
    assert list(tmp_path.iterdir()) == []


def test_each_instance_has_its_own_copy_of_an_extension(call, tmp_path):
    declared = {"configuration": {"properties": {"x.y": {"default": 1}}}}
    manifest = json.dumps({"main": "bundle", "contributes": declared})
    (tmp_path / "package.json").write_text(manifest, encoding="utf-8-sig")
    (tmp_path / "bundle.js").write_text(EXTENSION)
    restarted = {"settings": {"x.y": 2}, "storage": {"global:kept": "3"}}
    for name, options, result in [("i2", {}, [1, None]), ("i1", restarted, [2, 3])]:
        call("role.open", instance=name, now_ms=0)
        call("role.activate", instance=name, folder=str(tmp_path), options=options)
        counted = call("role.command", instance=name, name="count")["ok"]
        assert (counted["result"], counted["storage"]["secret:runs"]) == (result, "1")
    assert call("role.command", name="complain") == {"refused": {}}
    assert call("role.command", name="sign-in") == {"refused": {}}
    lacking = call("role.command", name="panel")["error"]
    assert lacking["unsupported"] and "vscode.window.createWebviewPanel" in lacking["message"]


@pytest.mark.slow
def test_the_compiled_kit_is_current_and_the_types_serve_both_kinds_of_module(tmp_path):
    for name, text in compiled(tmp_path).items():
        assert (AMBIENT_KIT / name).read_text() == text, "run python -m tests.kits.node_build"
    source = json.dumps(str(AMBIENT_KIT / "index.js"))
    for name in ("user.mts", "user.cts"):
        (tmp_path / name).write_text(
            f"import {{ Editor, type Params, serve }} from {source};\n"
            "class Role { async open(p: Params) { await (await Editor.start('.')).run(p.x); } }\n"
            "serve({ name: 'a', version: '1', roles: { role: Role } });\n"
        )
    tsc(tmp_path, "--noEmit", "user.mts", "user.cts")
