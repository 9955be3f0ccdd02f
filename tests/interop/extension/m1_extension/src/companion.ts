import * as vscode from "vscode";
import { Auth } from "./auth";
import { readConfig } from "./config";
import { Action, execute, Outcome } from "./executor";
import { KeyRing } from "./keys";
import { follow, sleep } from "./stream";

interface Callback { executionId: string; body: Outcome & { action_id: string } }
const refused = (reason: string): Outcome => ({ state: "rejected_no_approval", reason });

/** Everything that lives between a sign-in and a sign-out. */
export class Companion {
  readonly auth: Auth;
  private config = readConfig();
  private life = new AbortController();
  private keys: KeyRing;
  private session?: { id: string; stop: AbortController };
  private outbox: Callback[];
  private settled: Set<string>;
  private flushing = false;
  private starting?: Promise<void>;

  constructor(private context: vscode.ExtensionContext, private output: vscode.OutputChannel) {
    this.auth = new Auth(this.config, context.secrets, this.life.signal);
    this.keys = new KeyRing(this.config, this.auth, context.secrets, this.life.signal);
    this.outbox = context.workspaceState.get<Callback[]>(`${this.config.name}.outbox`, []);
    this.settled = new Set(context.workspaceState.get<string[]>(`${this.config.name}.settled`, []));
  }

  start(): Promise<void> {
    return (this.starting ??= (async () => {
      await this.auth.signIn();
      void this.flush();
      await this.keys.load();
    })().finally(() => (this.starting = undefined)));
  }

  async send(message: string): Promise<string> {
    await this.start();
    const response = await this.auth.post("/chat", { message, session_id: this.session?.id });
    if (!response.ok) throw new Error(`The message was not sent (${response.status}).`);
    const { session_id, reply } = (await response.json()) as any;
    if (reply) this.output.appendLine(`M1: ${reply}`);
    if (typeof session_id === "string") this.open(session_id);
    return session_id;
  }

  open(id: string): void {
    if (this.session?.id === id) return;
    this.session?.stop.abort();
    const session = (this.session = { id, stop: new AbortController() });
    const signal = AbortSignal.any([session.stop.signal, this.life.signal]);
    const proposed = new Map<string, Action>();
    void follow(this.auth, id, signal, (name, data) => {
      const action = proposed.get(data.action_id);
      if (name === "AGENT_MESSAGE") {
        this.output.appendLine(`M1: ${data.text}`);
      } else if (name === "ACTION_PROPOSED") {
        if (typeof data.action_id !== "string" || typeof data.execution_id !== "string") return;
        if (action || this.settled.has(data.action_id)) return;
        proposed.set(data.action_id, data);
        this.ask(data, signal).catch(report);
      } else if (action && (name === "ACTION_APPROVED" || name === "ACTION_REJECTED")) {
        proposed.delete(action.action_id);
        this.settle(action, name === "ACTION_APPROVED").catch(report);
      }
    }).then((problem) => {
      if (this.session === session) this.session = undefined;
      if (problem) report(new Error(problem));
    });
  }

  dispose(): void {
    this.life.abort();
  }

  /** The operator's answer goes to the server; only its event on the stream runs anything. */
  private async ask(action: Action, signal: AbortSignal): Promise<void> {
    const text = `M1 proposes ${action.tool_name}`;
    const choice = await vscode.window.showWarningMessage(text, { modal: true, detail: JSON.stringify(action.args) }, "Approve", "Reject");
    if (!choice || signal.aborted || this.settled.has(action.action_id)) return;
    const response = await this.auth.post(`/actions/${encodeURIComponent(action.action_id)}/decision`, { approved: choice === "Approve" });
    if (!response.ok) throw new Error(`The decision was not recorded (${response.status}).`);
  }

  private async settle(action: Action, approved: boolean): Promise<void> {
    this.settled.add(action.action_id);
    await this.save(); // recorded first, so that a replay after a reload runs nothing twice
    const outcome = approved ? await this.run(action) : refused("not_approved");
    if (this.life.signal.aborted) return;
    this.output.appendLine(`Action ${action.action_id}: ${outcome.state}`);
    this.outbox.push({ executionId: action.execution_id, body: { action_id: action.action_id, ...outcome } });
    await this.save();
    void this.flush();
  }

  private async run(action: Action): Promise<Outcome> {
    if (!(await this.keys.verify(action).catch(() => false))) return refused("bad_digest");
    if (!(Date.parse(action.expires_at) > Date.now())) return refused("expired");
    if (this.life.signal.aborted) return refused("signed_out");
    return execute(action, this.life.signal);
  }

  private async flush(): Promise<void> {
    if (this.flushing) return;
    this.flushing = true;
    try {
      let delay = 1000;
      while (this.outbox.length && !this.life.signal.aborted) {
        const { executionId, body } = this.outbox[0];
        const response = await this.auth.post(`/webhook/callbacks/${encodeURIComponent(executionId)}`, body).catch(() => undefined);
        await response?.body?.cancel().catch(() => undefined);
        if (!response || response.status >= 500 || [401, 408, 429].includes(response.status)) {
          await sleep(delay, this.life.signal);
          delay = Math.min(delay * 2, 30_000);
          continue;
        }
        if (!response.ok) this.output.appendLine(`The result of ${body.action_id} was refused (${response.status}).`);
        this.outbox.shift();
        delay = 1000;
        await this.save();
      }
    } finally {
      this.flushing = false;
    }
  }

  private async save(): Promise<void> {
    if (this.life.signal.aborted) return;
    const state = this.context.workspaceState;
    await Promise.all([
      state.update(`${this.config.name}.outbox`, [...this.outbox]),
      state.update(`${this.config.name}.settled`, [...this.settled].slice(-5000)),
    ]);
  }
}

export function report(error: unknown): void {
  if ((error as Error).name !== "AbortError") void vscode.window.showErrorMessage(`M1 Copilot: ${(error as Error).message}`);
}
