// A small M1 client. It runs nothing itself: the executor is passed in.

import { Refusal } from "../canonical-json.ts";
import type { Verified } from "../digest.ts";
import { Account } from "./account.ts";
import { Outbox, redact } from "./callbacks.ts";
import { EventParser } from "./event-stream.ts";
import { Gate } from "./gate.ts";
import { Keys } from "./keys.ts";
import { members, Network, type Options } from "./platform.ts";

const SILENCE_MS = 300_000;

export interface Ended {
  exitCode: number;
  stdout: Uint8Array[];
  stderr: Uint8Array[];
}

export type Executor = (action: Verified) => Promise<Ended>;

/** The hosts are placeholders: this example has no deployment. */
export function serviceUrls(environment = "PRD", devMode = false) {
  if (environment !== "PRD" && !devMode) throw new Refusal("needs-dev-mode");
  const url = (service: string) => `https://${service}.${environment.toLowerCase()}.invalid`;
  return { agents: url("agents"), control_tower: url("tower"), keycloak: url("sso") };
}

export class M1Client {
  readonly account: Account;
  #options: Options;
  #network: Network;
  #execute: Executor;
  #session = new AbortController();
  #sessionId?: string;
  #memory = { taken: new Set<string>(), denied: new Set<string>() };
  #work?: { keys: Keys; outbox: Outbox }; // One user's, whatever the session.

  constructor(options: Options, execute: Executor) {
    this.#options = options;
    this.#execute = execute;
    this.#network = new Network(options);
    this.account = new Account(options, this.#network, () => this.#forgetUser());
  }

  async chat(message: string): Promise<string> {
    const { status, text } = await this.account.call("/chat", { message });
    if (status !== 200) throw new Refusal("unavailable");
    return text;
  }

  connect(sessionId: string): void {
    if (sessionId === this.#sessionId && !this.#session.signal.aborted) return;
    this.#sessionId = sessionId;
    this.#session.abort();
    const { signal } = (this.#session = new AbortController());
    const { keys, outbox } = (this.#work ??= {
      keys: new Keys(this.#options, this.#network, this.account),
      outbox: new Outbox(this.#options, this.#network, this.account),
    });
    const gate = new Gate(this.#options.clock, this.#memory, {
      verify: async (action) => {
        const moved = members(Buffer.from(action).toString()).session_id !== sessionId;
        if (moved && this.#options.digest.version === 2) throw new Refusal("bad-digest");
        return keys.verify(action);
      },
      reject: ({ executionId, actionId }, reason) =>
        outbox.put(executionId, { action_id: actionId, state: "rejected_no_approval", reason }),
      run: async ({ executionId }, action) => outbox.put(executionId, await this.#outcome(action)),
    });
    signal.addEventListener("abort", () => gate.close());
    void this.#listen(`/events/stream/session/${encodeURIComponent(sessionId)}`, gate, signal);
  }

  signOut(): void {
    this.#forgetUser();
    this.account.signOut();
  }

  close(): void {
    this.#stopWork();
    this.#network.close();
  }

  #forgetUser(): void {
    this.#stopWork();
    delete this.#options.storage.outbox;
  }

  #stopWork(): void {
    this.#session.abort();
    this.#work?.outbox.close();
    this.#work = undefined;
  }

  async #outcome(action: Verified): Promise<object> {
    const ended = await this.#execute(action).catch(() => undefined);
    const clean = (chunks: Uint8Array[] = []) => redact(Buffer.concat(chunks), this.account.secrets);
    return {
      action_id: action.action_id,
      state: ended?.exitCode === 0 ? "succeeded" : "failed",
      exit_code: ended?.exitCode,
      stdout: clean(ended?.stdout),
      stderr: clean(ended?.stderr),
    };
  }

  async #listen(path: string, gate: Gate, signal: AbortSignal): Promise<void> {
    let lastEventId = "";
    for (let failures = 0; !signal.aborted; await this.#network.backOff(failures++)) {
      const headers: Record<string, string> = { accept: "text/event-stream" };
      // Node writes a header's characters as single bytes.
      if (lastEventId) headers["last-event-id"] = Buffer.from(lastEventId).toString("latin1");
      let cancelTimer = () => {};
      try {
        const response = await this.account.open(path, { headers, signal });
        const isStream = response.headers["content-type"]?.startsWith("text/event-stream");
        if (response.statusCode !== 200 || !isStream) {
          response.destroy();
          continue;
        }
        failures = 0;
        const parser = new EventParser(lastEventId);
        const watch = () => {
          cancelTimer();
          cancelTimer = this.#options.clock.setTimeout(() => response.destroy(), SILENCE_MS);
        };
        watch();
        for await (const chunk of response) {
          watch();
          for (const event of parser.feed(chunk)) if (!signal.aborted) gate.receive(event);
          lastEventId = parser.lastEventId;
        }
      } catch {
        // However it broke, the answer is to dial again.
      }
      cancelTimer();
    }
  }
}
