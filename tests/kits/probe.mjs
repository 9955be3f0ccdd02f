// An adapter that uses each feature of the ambient kit.
import { exec, execSync } from "node:child_process";
import { pbkdf2 } from "node:crypto";
import { readFile } from "node:fs/promises";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { Editor, onDial, onSpawn, route, serve } from "../../conformance/kits/typescript/ambient/index.js";

const waits = {
  timeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
  interval: (ms) => new Promise((resolve) => setInterval(function () { resolve(clearInterval(+this)); }, ms)),
  promised: (ms) => sleep(ms),
  signal: (ms) => new Promise((resolve) => (AbortSignal.timeout(ms).onabort = resolve)),
};
const jobs = {
  crypto: () => promisify(pbkdf2)("a", "b", 100_000, 32, "sha256"),
  subtle: () => crypto.subtle.digest("SHA-512", Buffer.alloc(20_000_000)),
  zlib: () => promisify(gzip)(Buffer.alloc(5_000_000)),
  file: () => readFile(import.meta.filename),
};
const getters = {
  fetch: async (url) => (await fetch(url)).text(),
  https: (url) =>
    new Promise((resolve, reject) => https.get(url, (reply) => reply.once("data", resolve)).on("error", reject)),
};

class Role {
  constructor(instance) { this.instance = instance; }

  open(p) {
    route(p.routes ?? {});
    onDial((dial) => this.instance.emit("dial", dial));
    onSpawn((child) => this.instance.emit("spawn", { command: (this.child = child).command }));
  }

  async wait(p) {
    const [started, counted] = [performance.now(), process.hrtime()];
    await waits[p.how](p.ms);
    return { at: [Date.now(), +new Date()], took: [performance.now() - started, process.hrtime(counted)[0] * 1000] };
  }

  async work(p) { await jobs[p.how]().then(() => this.instance.emit("done")); }
  random() { return { sample: Math.random() }; }
  get(p) { return getters[p.how](p.url ?? `https://127.0.0.1:${p.unnamed}/`).then((text) => ({ text: String(text) }), () => ({})); }
  exec(p) { return promisify(exec)(p.command); }
  exec_sync(p) { execSync(p.command); }
  finish(p) { return this.child.finish(p); }
  async activate(p) { this.editor = await Editor.start(p.folder, p.options); }
  async command(p) { return { result: await this.editor.run(p.name), storage: this.editor.storage }; }
}

serve({ name: "probe", version: "1", roles: { role: Role } });
