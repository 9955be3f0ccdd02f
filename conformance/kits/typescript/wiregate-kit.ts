// The wiregate adapter kit for TypeScript on Node 20+. Copy this file; it has no dependencies.
//
//   serve({ name: "my-client", version: "1.0", ops: {
//     canonicalize: (p) => ({ canonical: canonicalize(p.json) }),
//   } });
//
// A parameter `x_b64` arrives as a Buffer under `x`, and bytes returned under `y` leave as `y_b64`.

export type Params = Record<string, any>;
export type Result = Record<string, unknown> | void;
export type Op = (params: Params) => Result | Promise<Result>;

/** The implementation said no. Any other exception, unless listed in `refusals`, is an error. */
export class Refused extends Error {
  readonly reason: string | undefined;
  constructor(reason?: string) {
    super(reason);
    this.reason = reason;
  }
}

/** The implementation cannot do what this call asks. It never counts as a pass. */
export class Unsupported extends Error {}

/** Give this to the code under test in place of Date.now and setTimeout. */
export interface Clock {
  now(): number;
  /** Returns a function that cancels the timer. */
  setTimeout(callback: () => void, delayMs: number): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  setTimeout(callback, delayMs) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
};

/** Time that moves only when the runner says so. */
export class VirtualClock implements Clock {
  #now: number;
  #timers = new Set<{ due: number; callback: () => void }>();

  constructor(now: number) {
    this.#now = now;
  }

  now(): number {
    return this.#now;
  }

  setTimeout(callback: () => void, delayMs: number): () => void {
    const timer = { due: this.#now + Math.max(0, Math.ceil(delayMs)), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** Fires what is due, in order, and returns when the remaining timers are due. */
  async advance(to: number): Promise<number[]> {
    for (;;) {
      // Two turns of the event loop let woken work reach its next wait.
      await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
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

/** What one case lends to the implementation. */
export interface Instance {
  readonly clock: Clock;
  /** A sample from 0 to 1. */
  jitter(): number;
  emit(event: string, data?: Record<string, unknown>): void;
}

/**
 * A class that is built for each case. Its methods are its role's ops, except those that start
 * with `_` or `#`: `open(params)` comes first and `close()` last.
 */
export type Role = new (instance: Instance) => object;

export interface AdapterOptions {
  name: string;
  version: string;
  /** Pure ops. One that is undefined is unsupported. */
  ops?: Record<string, Op | undefined>;
  /** Stateful roles, such as `m1-client`. */
  roles?: Record<string, Role>;
  /** The implementation's own error classes that mean "no". Their `reason` is passed on. */
  refusals?: (abstract new (...args: any[]) => unknown)[];
  /** False if the implementation cannot take `instance.clock`; cases then run in real time. */
  virtualClock?: boolean;
}

const writeOutput = process.stdout.write.bind(process.stdout);
const send = (message: object) => void writeOutput(JSON.stringify(message) + "\n");

function decode(params: Params): Params {
  for (const name of Object.keys(params)) {
    if (name.endsWith("_b64")) params[name.slice(0, -4)] = Buffer.from(params[name], "base64");
  }
  return params;
}

function encode(result: Result): object {
  const encoded: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(result ?? {})) {
    if (value instanceof Uint8Array) encoded[`${name}_b64`] = Buffer.from(value).toString("base64");
    else encoded[name] = value;
  }
  return encoded;
}

function methodsOf(prototype: object | null): string[] {
  if (prototype === null || prototype === Object.prototype) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(prototype))
    .filter(([name, { value }]) => typeof value === "function" && !name.startsWith("_"))
    .map(([name]) => name);
  return [...own, ...methodsOf(Object.getPrototypeOf(prototype))];
}

function statefulOps(roles: Record<string, Role>, virtual: boolean): Record<string, Op> {
  const open = new Map<string, { role: any; clock: Clock; sample?: number }>();
  const ops: Record<string, Op> = {};
  for (const [name, Build] of Object.entries(roles)) {
    for (const method of methodsOf(Build.prototype)) {
      if (method === "constructor" || method === "close") continue;
      ops[`${name}.${method}`] = (p) => open.get(p.instance)!.role[method](p);
    }
    ops[`${name}.open`] = (p) => {
      const clock = virtual ? new VirtualClock(p.now_ms) : systemClock;
      const role: any = new Build({
        clock,
        jitter: () => open.get(p.instance)?.sample ?? Math.random(),
        emit: (event, data) => send({ event, instance: p.instance, data: encode(data) }),
      });
      open.set(p.instance, { role, clock });
      return role.open(p);
    };
    ops["instance.close"] = async (p) => {
      const role = open.get(p.instance)?.role;
      open.delete(p.instance);
      await role?.close?.();
    };
    ops["clock.jitter"] = (p) => void (open.get(p.instance)!.sample = p.sample);
    if (virtual) {
      ops["clock.advance"] = async (p) => ({
        due_ms: await (open.get(p.instance)!.clock as VirtualClock).advance(p.to_ms),
      });
    }
  }
  return ops;
}

function onLines(receive: (line: string) => void): void {
  let pieces: string[] = [];
  process.stdin.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    const rest = lines.pop()!;
    for (const end of lines) {
      const line = pieces.join("") + end;
      pieces = [];
      if (line.trim()) receive(line);
    }
    pieces.push(rest);
  });
}

/** Answers the runner on standard input and output until it closes them. */
export function serve(options: AdapterOptions): void {
  const { name, version, roles = {}, refusals = [], virtualClock = true } = options;
  const given = Object.entries({ ...options.ops, ...statefulOps(roles, virtualClock) });
  const ops = new Map(given.filter(([, op]) => op !== undefined));
  const names = [...ops.keys()];
  ops.set("hello", () => ({ protocol: 1, name, version, ops: names }));

  // A stray console.log must not break the framing.
  process.stdout.write = process.stderr.write.bind(process.stderr) as typeof process.stdout.write;
  // Requests overlap, since one may wait for a later one.
  onLines(async (line) => {
    const { id, op, params = {} } = JSON.parse(line);
    try {
      const run = ops.get(op);
      if (run === undefined) throw new Unsupported(`no op named ${op}`);
      send({ id, ok: encode(await run(decode(params))) });
    } catch (error: any) {
      if (error instanceof Unsupported) {
        send({ id, error: { message: error.message, unsupported: true } });
      } else if ([Refused, ...refusals].some((kind) => error instanceof kind)) {
        send({ id, refused: typeof error.reason === "string" ? { reason: error.reason } : {} });
      } else {
        console.error(error);
        send({ id, error: { message: String(error) } });
      }
    }
  });
  process.stdin.on("end", () => setImmediate(() => writeOutput("", () => process.exit(0))));
}
