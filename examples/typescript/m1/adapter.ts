// The adapter for the m1-client profile. With --real-time it offers no virtual clock.

import {
  type Instance,
  type Params,
  Refused,
  serve,
} from "../../../conformance/kits/typescript/wiregate-kit.ts";
import { Refusal } from "../canonical-json.ts";
import type { Verified } from "../digest.ts";
import { ops } from "../ops.ts";
import { type Ended, M1Client, serviceUrls } from "./client.ts";
import { EventParser } from "./event-stream.ts";

function pieces(bytes: Buffer, size: number): Buffer[] {
  const length = Math.ceil(bytes.length / size);
  return Array.from({ length }, (_, n) => bytes.subarray(n * size, (n + 1) * size));
}

function parseEvents({ stream, cuts }: Params) {
  const parser = new EventParser();
  const events = [0, ...cuts].flatMap((start, n) => parser.feed(stream.subarray(start, cuts[n])));
  return { events, last_event_id: parser.lastEventId };
}

class ClientRole {
  #instance: Instance;
  #client?: M1Client;
  #storage: Record<string, string> = {};
  #running = new Map<string, Omit<Ended, "exitCode"> & { end(ended: Ended): void }>();

  constructor(instance: Instance) {
    this.#instance = instance;
  }

  open(p: Params) {
    this.#storage = p.storage ?? {};
    const options = {
      serverUrl: p.server_url,
      issuer: p.issuer,
      ca: p.ca_pem,
      uriScheme: p.uri_scheme,
      scopes: p.scopes,
      hmacKeys: p.hmac_keys,
      digest: p.binding.digest,
      bufferLimit: p.buffer_limit ?? 500,
      persistentBuffer: p.persistent_buffer,
      storage: this.#storage,
      clock: this.#instance.clock,
      jitter: this.#instance.jitter,
    };
    this.#client = new M1Client(options, (action) => this.#pretendToRun(action));
  }

  #pretendToRun(action: Verified): Promise<Ended> {
    this.#instance.emit("executed", { ...action });
    return new Promise((end) => this.#running.set(action.action_id, { stdout: [], stderr: [], end }));
  }

  output(p: Params) {
    for (const name of ["stdout", "stderr"] as const) {
      this.#running.get(p.action_id)?.[name].push(...pieces(p[name], p.chunk_bytes ?? 65_536));
    }
  }

  finish(p: Params) {
    this.output(p);
    const command = this.#running.get(p.action_id);
    command?.end({ ...command, exitCode: p.exit_code });
  }

  login() {
    return { authorization_url: this.#client!.account.beginLogin() };
  }

  redirect(p: Params) {
    return this.#client!.account.completeLogin(p.uri);
  }

  async chat() {
    await this.#client!.chat("hello");
  }

  connect(p: Params) {
    this.#client!.connect(p.session_id);
  }

  execute() {
    throw new Refused(); // This client has no Run button: only the stream starts a command.
  }

  sign_out() {
    this.#client!.signOut();
  }

  stored() {
    return { storage: this.#storage };
  }

  close() {
    this.#client?.close();
  }
}

serve({
  name: "typescript-m1-client",
  version: "1.0.0",
  ops: {
    ...ops,
    "event-stream.parse": parseEvents,
    "m1.environment": (p) => serviceUrls(p.environment, p.dev_mode),
  },
  roles: { "m1-client": ClientRole },
  refusals: [Refusal],
  virtualClock: !process.argv.includes("--real-time"),
});
