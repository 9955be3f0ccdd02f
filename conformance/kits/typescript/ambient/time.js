// Timers, the clocks and Math.random, which follow the instance whose op started the caller.
"use strict";
const { AsyncResource } = require("node:async_hooks");
const timers = require("node:timers");
const promised = require("node:timers/promises");
const { promisify } = require("node:util");
const { VirtualClock, currentInstance, outsideInstances } = require("./kit.js");

const MAX_DELAY_MS = 2 ** 31 - 1;
const FIRST_ID = 2 ** 30; // Above those of real timers.
// An HTTP stack shares its timers between instances, and they guard sockets, which are real.
const TRANSPORT = /node:internal\/deps|node_modules[\\/]undici[\\/]/;
const real = { ...timers, Date, now: performance.now.bind(performance), hrtime: process.hrtime };
const byId = new Map();
const offsets = new WeakMap();
let lastId = FIRST_ID;

function virtualClock() {
  const clock = currentInstance()?.clock;
  return clock instanceof VirtualClock ? clock : undefined;
}

class Timer {
  #clock;
  #delay;
  #fire;
  #id;
  #cancel;
  #cleared = false;
  #referenced = true;

  constructor(clock, callback, delay, repeats) {
    this.#clock = clock;
    this.#delay = delay >= 1 && delay <= MAX_DELAY_MS ? Math.trunc(delay) : 1; // As Node does.
    this.#fire = AsyncResource.bind(() => {
      if (repeats) this.refresh();
      else byId.delete(this.#id);
      callback.call(this);
    });
    this.refresh();
  }

  refresh() {
    this.#cancel?.();
    if (!this.#cleared) this.#cancel = this.#clock.setTimeout(this.#fire, this.#delay);
    return this;
  }

  close() {
    this.#cleared = true;
    byId.delete(this.#id);
    return this.refresh();
  }

  ref() {
    this.#referenced = true;
    return this;
  }

  unref() {
    this.#referenced = false;
    return this;
  }

  hasRef() {
    return this.#referenced;
  }

  [Symbol.dispose]() {
    this.close();
  }

  [Symbol.toPrimitive]() {
    byId.set((this.#id ??= ++lastId), this);
    return this.#id;
  }
}

function setter(name, repeats) {
  return function set(callback, delay, ...args) {
    const clock = virtualClock();
    const trace = { stack: "" };
    if (clock) Error.captureStackTrace(trace, set);
    if (clock && !TRANSPORT.test(String(trace.stack).split("\n", 2)[1])) {
      return new Timer(clock, function () { callback.apply(this, args); }, delay, repeats);
    }
    const start = () => real[name](callback, delay, ...args);
    return clock ? outsideInstances(start) : start();
  };
}

function clear(timer) {
  const ours = timer instanceof Timer ? timer : typeof timer !== "object" && byId.get(+timer);
  return void (ours ? ours.close() : real.clearTimeout(timer));
}

function sleep(delay, value, { signal } = {}) {
  return new Promise((resolve, reject) => {
    const abort = () => {
      clear(timer);
      const error = new Error("The operation was aborted", { cause: signal.reason });
      reject(Object.assign(error, { name: "AbortError", code: "ABORT_ERR" }));
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    }, delay);
    if (signal?.aborted) abort();
    else signal?.addEventListener("abort", abort, { once: true });
  });
}

for (const owner of [globalThis, timers]) {
  owner.setTimeout = Object.assign(setter("setTimeout", false), { [promisify.custom]: sleep });
  owner.setInterval = setter("setInterval", true);
  owner.clearTimeout = owner.clearInterval = clear;
}
promised.setTimeout = sleep;
promised.scheduler.wait = (delay, options) => sleep(delay, undefined, options);
promised.setInterval = async function* (delay, value, options) {
  for (;;) yield await sleep(delay, value, options);
};

AbortSignal.timeout = (delay) => {
  const controller = new AbortController();
  const reason = () => new DOMException("The operation was aborted due to timeout", "TimeoutError");
  setTimeout(() => controller.abort(reason()), delay).unref();
  return controller.signal;
};

const realWallMs = Date.now;
const wallMs = () => virtualClock()?.now() ?? realWallMs();
Date.now = wallMs;
globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
  construct: (target, args, kind) => Reflect.construct(target, args.length ? args : [wallMs()], kind),
  apply: () => new real.Date(wallMs()).toString(),
});

/** It goes on from the real reading at its first use. */
function monotonicMs(clock) {
  if (!offsets.has(clock)) offsets.set(clock, clock.now() - Math.ceil(real.now()));
  return clock.now() - offsets.get(clock);
}

const realOrigin = real.hrtime.bigint() - BigInt(Math.ceil(real.now() * 1e6));
performance.now = () => (virtualClock() ? monotonicMs(virtualClock()) : real.now());
process.hrtime = ([seconds, nanoseconds] = [0, 0]) => {
  const passed = process.hrtime.bigint() - BigInt(seconds) * 10n ** 9n - BigInt(nanoseconds);
  return [Number(passed / 10n ** 9n), Number(passed % 10n ** 9n)];
};
process.hrtime.bigint = () => realOrigin + BigInt(Math.round(performance.now() * 1e6));

const realRandom = Math.random;
// The runner may fix the sample at 1, which Math.random never gives.
Math.random = () => Math.min(currentInstance()?.jitter() ?? realRandom(), 1 - 2 ** -53);
