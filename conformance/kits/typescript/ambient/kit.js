// Compiled from wiregate-kit.ts by `python -m tests.kits.node_build`. Do not edit.
"use strict";
// The wiregate adapter kit for TypeScript on Node 20+. Copy this file; it has no dependencies.
//
//   serve({ name: "my-client", version: "1.0", ops: {
//     canonicalize: (p) => ({ canonical: canonicalize(p.json) }),
//   } });
//
// A parameter `x_b64` arrives as a Buffer under `x`, and bytes returned under `y` leave as `y_b64`.
Object.defineProperty(exports, "__esModule", { value: true });
exports.outsideInstances = exports.currentInstance = exports.VirtualClock = exports.systemClock = exports.Unsupported = exports.Refused = void 0;
exports.idle = idle;
exports.serve = serve;
const node_async_hooks_1 = require("node:async_hooks");
/** The implementation said no. Any other exception, unless listed in `refusals`, is an error. */
class Refused extends Error {
    reason;
    constructor(reason) {
        super(reason);
        this.reason = reason;
    }
}
exports.Refused = Refused;
/** The implementation cannot do what this call asks. It never counts as a pass. */
class Unsupported extends Error {
}
exports.Unsupported = Unsupported;
exports.systemClock = {
    now: () => Date.now(),
    setTimeout(callback, delayMs) {
        const timer = realSetTimeout(callback, delayMs);
        return () => clearTimeout(timer);
    },
};
/** Time that moves only when the runner says so. */
class VirtualClock {
    #now;
    #timers = new Set();
    constructor(now) {
        this.#now = now;
    }
    now() {
        return this.#now;
    }
    setTimeout(callback, delayMs) {
        const timer = { due: this.#now + Math.max(0, Math.ceil(delayMs)), callback };
        this.#timers.add(timer);
        return () => void this.#timers.delete(timer);
    }
    /** Fires what is due, in order, and returns when the remaining timers are due. */
    async advance(to, settle = idle) {
        for (;;) {
            await settle();
            const pending = [...this.#timers].sort((a, b) => a.due - b.due);
            const next = pending[0];
            if (next === undefined || next.due > to) {
                this.#now = Math.max(this.#now, to);
                return pending.map((timer) => timer.due);
            }
            this.#timers.delete(next);
            this.#now = next.due;
            next.callback();
        }
    }
}
exports.VirtualClock = VirtualClock;
const running = new node_async_hooks_1.AsyncLocalStorage();
/** The instance whose op started the code that is running now. */
const currentInstance = () => running.getStore()?.instance;
exports.currentInstance = currentInstance;
/** Runs work that belongs to no case. */
const outsideInstances = (work) => running.run(undefined, work);
exports.outsideInstances = outsideInstances;
const SHORT_TIMER_MS = 200; // A real timer up to this long is work; a longer one is a second clock.
const MAX_WORK_MS = 1000;
const WAITS_FOR_BYTES = /^(Timeout|(Pipe|TTY|TLS|UDP|Signal|FSEvent|TCP\w*|PipeServer)Wrap)$/;
const TIMER_PLUMBING = /node:(timers|internal\/(async_hooks|timers|abort_controller))/;
const TRANSPORT = /node:|node_modules[\\/](ws|undici)[\\/]/;
const realSetTimeout = setTimeout;
const realNow = performance.now.bind(performance);
const shortTimers = new Set();
const jobs = new Map(); // Of cryptography, on other threads.
const compressors = new Set();
const workers = new Set();
let [watching, callbacksRun, promisedJobs] = [false, 0, 0];
let calming;
function noteTimer(timer) {
    const [open, after_ms] = [running.getStore(), Math.ceil(timer._idleTimeout)];
    if (after_ms <= SHORT_TIMER_MS)
        return void shortTimers.add(timer);
    if (open === undefined)
        return;
    const trace = { stack: "" };
    Error.captureStackTrace(trace, noteTimer);
    const frame = trace.stack.split("\n").slice(2).find((each) => !TIMER_PLUMBING.test(each));
    if (frame === undefined || TRANSPORT.test(frame))
        return;
    const where = /([^\\/ (]+:\d+):\d+\)?$/.exec(frame)?.[1] ?? frame.trim();
    const due_ms = open.instance.clock.now() + after_ms;
    open.realTimers.set(where, { timer: new WeakRef(timer), after_ms, due_ms });
}
function watchForWork() {
    watching = true;
    (0, node_async_hooks_1.createHook)({
        init(id, type, _trigger, resource) {
            if (type === "Timeout")
                noteTimer(resource);
            else if (type === "ZLIB")
                compressors.add(new WeakRef(resource));
            else if (type === "WORKER")
                workers.add(new WeakRef(resource));
            else if (/[A-Z\d]REQUEST$/.test(type) && !type.startsWith("HTTP"))
                jobs.set(id, resource);
        },
        before(id) {
            callbacksRun++;
            jobs.delete(id);
        },
    }).enable();
    // These run on other threads, and show only as a promise.
    const counted = (owner, name, start = owner[name]) => {
        owner[name] = function (...args) {
            const job = start.apply(this, args);
            promisedJobs++;
            return job.finally(() => promisedJobs--);
        };
    };
    const { WebAssembly, crypto } = globalThis;
    for (const name of WebAssembly ? ["compile", "instantiate"] : [])
        counted(WebAssembly, name);
    const subtle = Object.getPrototypeOf(crypto.subtle);
    for (const name of methodsOf(subtle))
        if (name !== "constructor")
            counted(subtle, name);
}
function alive(references) {
    for (const each of references)
        if (!each.deref())
            references.delete(each);
    return [...references].map((each) => each.deref());
}
function otherThreadsWork() {
    for (const [id, job] of jobs)
        if (!job.ondone)
            jobs.delete(id); // It ran at once.
    if (jobs.size > 0 || promisedJobs > 0 || alive(compressors).some((z) => z.buffer))
        return true;
    return process.getActiveResourcesInfo().some((kind) => /Req|(Connect|Query)Wrap/.test(kind));
}
/** Two turns of the event loop with no other callback. All who ask share one watcher. */
function calm() {
    return (calming ??= new Promise((resolve) => {
        const look = (before, calmTurns, turns) => {
            calmTurns = callbacksRun <= before + 1 ? calmTurns + 1 : 0;
            if (calmTurns < 2 && turns < 2000)
                return setImmediate(look, callbacksRun, calmTurns, turns + 1);
            calming = undefined;
            return resolve(calmTurns === 2);
        };
        setImmediate(look, callbacksRun, 0, 0);
    }));
}
/**
 * Lets runnable work run, and short real timers for up to `realMs`. True only if it is certain
 * that nothing more runs until a timer fires or bytes arrive.
 */
async function idle(realMs = 0) {
    const started = realNow();
    while ((await calm()) && watching && realNow() - started < MAX_WORK_MS) {
        for (const timer of shortTimers)
            if (timer._destroyed)
                shortTimers.delete(timer);
        if (!otherThreadsWork() && (shortTimers.size === 0 || realNow() - started >= realMs)) {
            const resources = process.getActiveResourcesInfo();
            return alive(workers).length === 0 && resources.every((kind) => WAITS_FOR_BYTES.test(kind));
        }
        await new Promise((resolve) => shortTimers.delete(realSetTimeout(resolve, 1)));
    }
    return false;
}
async function advance({ instance, realTimers }, p) {
    let isIdle = false;
    const settle = async () => (isIdle = await idle(p.real_ms));
    const due_ms = await instance.clock.advance(p.to_ms, settle);
    const real_timers = [...realTimers].map(([where, { timer, after_ms, due_ms }]) => {
        return timer.deref()?._destroyed === false ? { where, after_ms, due_ms } : { where, after_ms };
    });
    return { due_ms, idle: isIdle, real_timers };
}
/** Samples from 0 to 1 that depend on the seed alone: a counter, with its bits mixed. */
function seeded(state) {
    return () => {
        let bits = (state = (state + 0x9e3779b9) | 0);
        bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
        bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
        return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
    };
}
const writeOutput = process.stdout.write.bind(process.stdout);
const send = (message) => void writeOutput(JSON.stringify(message) + "\n");
function decode(params) {
    for (const name of Object.keys(params)) {
        if (name.endsWith("_b64"))
            params[name.slice(0, -4)] = Buffer.from(params[name], "base64");
    }
    return params;
}
function encode(result) {
    const encoded = {};
    for (const [name, value] of Object.entries(result ?? {})) {
        if (value instanceof Uint8Array)
            encoded[`${name}_b64`] = Buffer.from(value).toString("base64");
        else
            encoded[name] = value;
    }
    return encoded;
}
function methodsOf(prototype) {
    if (prototype === null || prototype === Object.prototype)
        return [];
    const own = Object.entries(Object.getOwnPropertyDescriptors(prototype))
        .filter(([name, { value }]) => typeof value === "function" && !name.startsWith("_"))
        .map(([name]) => name);
    return [...own, ...methodsOf(Object.getPrototypeOf(prototype))];
}
function statefulOps(options) {
    const { roles = {}, virtualClock = true, takesJitter = true, beforeOp } = options;
    const cases = new Map();
    const inCase = (op) => (p) => {
        const open = cases.get(p.instance);
        beforeOp?.(p);
        return running.run(open, op, open, p);
    };
    const ops = {};
    for (const [name, Build] of Object.entries(roles)) {
        for (const method of methodsOf(Build.prototype)) {
            if (method === "constructor" || method === "close")
                continue;
            ops[`${name}.${method}`] = inCase((open, p) => open.role[method](p));
        }
        ops[`${name}.open`] = (p) => {
            if (virtualClock && !watching)
                watchForWork();
            const random = seeded(p.jitter_seed ?? 0);
            const instance = {
                clock: virtualClock ? new VirtualClock(p.now_ms) : exports.systemClock,
                jitter: () => cases.get(p.instance)?.sample ?? random(),
                emit: (event, data) => send({ event, instance: p.instance, data: encode(data) }),
            };
            cases.set(p.instance, { instance, realTimers: new Map() });
            return inCase((open) => (open.role = new Build(instance)).open(p))(p);
        };
        ops["instance.close"] = async (p) => {
            const open = cases.get(p.instance);
            cases.delete(p.instance);
            await running.run(open, () => open?.role?.close?.());
        };
        if (takesJitter)
            ops["clock.jitter"] = inCase((open, p) => void (open.sample = p.sample));
        if (virtualClock)
            ops["clock.advance"] = inCase(advance);
    }
    return ops;
}
function onLines(receive) {
    let pieces = [];
    process.stdin.setEncoding("utf8").on("data", (chunk) => {
        const lines = chunk.split("\n");
        const rest = lines.pop();
        for (const end of lines) {
            const line = pieces.join("") + end;
            pieces = [];
            if (line.trim())
                receive(line);
        }
        pieces.push(rest);
    });
}
/** Answers the runner on standard input and output until it closes them. */
function serve(options) {
    const { name, version, refusals = [] } = options;
    const given = Object.entries({ ...options.ops, ...statefulOps(options) });
    const ops = new Map(given.filter(([, op]) => op !== undefined));
    const names = [...ops.keys()];
    ops.set("hello", () => ({ protocol: 1, name, version, ops: names }));
    // A stray console.log must not break the framing.
    process.stdout.write = process.stderr.write.bind(process.stderr);
    // Requests overlap, since one may wait for a later one.
    onLines(async (line) => {
        const { id, op, params = {} } = JSON.parse(line);
        try {
            const run = ops.get(op);
            if (run === undefined)
                throw new Unsupported(`no op named ${op}`);
            send({ id, ok: encode(await run(decode(params))) });
        }
        catch (error) {
            if (error instanceof Unsupported) {
                send({ id, error: { message: error.message, unsupported: true } });
            }
            else if ([Refused, ...refusals].some((kind) => error instanceof kind)) {
                send({ id, refused: typeof error.reason === "string" ? { reason: error.reason } : {} });
            }
            else {
                console.error(error);
                send({ id, error: { message: String(error) } });
            }
        }
    });
    process.stdin.on("end", () => setImmediate(() => writeOutput("", () => process.exit(0))));
}
