// A child_process that reports what it was asked to start, and runs nothing.
"use strict";
const childProcess = require("node:child_process");
const { PassThrough } = require("node:stream");
const { currentInstance } = require("./kit.js");

const listeners = new WeakMap();
const turn = () => new Promise(setImmediate);

function report(argv, cwd, write = () => {}, finish = async () => {}) {
  const script = /(sh|cmd)(\.exe)?$/i.test(argv[0]) && /^[-/](l?c|command)$/i.test(argv.at(-2));
  const given = argv.at(-2) === "/c" ? argv.at(-1).replace(/^"(.*)"$/s, "$1") : argv.at(-1);
  const command = script ? given : argv.join(" ");
  const listener = listeners.get(currentInstance());
  if (listener) listener({ command, argv, cwd, write, finish });
  else console.error(`wiregate kit: did not run ${argv[0]}`);
  return listener !== undefined;
}

// spawn, exec, execFile and fork all end here, with their options checked and their signals wired.
childProcess.ChildProcess.prototype.spawn = function ({ args, cwd }) {
  this._handle?.close();
  const [stdin, stdout, stderr] = [0, 1, 2].map(() => new PassThrough());
  const stdio = [stdin.resume(), stdout, stderr];
  // It has no pid, so that none of the machine's can be signalled in its place.
  Object.assign(this, { _handle: null, spawnfile: args[0], spawnargs: args, stdin, stdout, stderr, stdio });
  let ended = false;
  const end = async (exitCode, signalCode) => {
    if (ended) return;
    ended = true;
    await turn();
    Object.assign(this, { exitCode, signalCode }).emit("exit", exitCode, signalCode);
    const drained = (output) => new Promise((resolve) => output.on("close", resolve).end().resume());
    await Promise.all([stdout, stderr].filter((output) => !output.destroyed).map(drained));
    this.emit("close", exitCode, signalCode);
  };
  this.kill = (signal = "SIGTERM") => !ended && (end(null, signal), (this.killed = true));
  const write = (output, start, stop) => {
    for (const name of ["stdout", "stderr"]) {
      const piece = output[name]?.subarray(start, stop);
      if (piece?.length && !ended && !this[name].destroyed) this[name].write(piece);
    }
  };
  const finish = async ({ exit_code = 0, chunk_bytes = 65536, ...output } = {}) => {
    const size = Math.max(output.stdout?.length ?? 0, output.stderr?.length ?? 0);
    for (let start = 0; start < size; start += chunk_bytes) {
      write(output, start, start + chunk_bytes);
      await turn();
    }
    await end(exit_code, null);
  };
  process.nextTick(() => this.emit("spawn"));
  if (!report(args, cwd, write, finish)) end(127, null);
  return 0;
};

for (const name of ["spawnSync", "execSync", "execFileSync"]) {
  childProcess[name] = (file, args) => {
    report([file, ...(Array.isArray(args) ? args : [])]);
    const error = Object.assign(new Error(`${name} runs nothing under wiregate`), { code: "ENOENT" });
    if (name === "spawnSync") return { error, status: null, signal: null, stdout: null, stderr: null };
    throw error;
  };
}

module.exports = { onSpawn: (listener) => void listeners.set(currentInstance(), listener) };
