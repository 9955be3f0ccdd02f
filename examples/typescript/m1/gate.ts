// The approval gate, as in spec/m1/approval.md. It checks a digest only once there is an approval.

import { parseStrict } from "../canonical-json.ts";
import type { Verified } from "../digest.ts";
import type { ServerEvent } from "./event-stream.ts";
import type { Clock } from "./platform.ts";

export interface Proposal {
  actionId: string;
  executionId: string;
  expiresAt: number;
  bytes: Uint8Array;
}

export interface Verdicts {
  verify(action: Uint8Array): Promise<Verified>;
  run(proposal: Proposal, action: Verified): void;
  reject(proposal: Proposal, reason: string): void;
}

interface Entry {
  proposal?: Proposal;
  decision?: "approved" | "denied";
  verifying?: boolean;
  cancelTimer?: () => void;
}

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const isId = (value: unknown): value is string => typeof value === "string" && value !== "";

export class Gate {
  #clock: Clock;
  #verdicts: Verdicts;
  #entries = new Map<string, Entry>();
  #taken: Set<string>;
  #denied: Set<string>;
  #closed = false;

  /** `memory` holds the ids that have had their turn or a denial, here or at an earlier gate. */
  constructor(clock: Clock, memory: Record<"taken" | "denied", Set<string>>, verdicts: Verdicts) {
    this.#taken = memory.taken;
    this.#denied = memory.denied;
    this.#clock = clock;
    this.#verdicts = verdicts;
  }

  receive({ type, data }: ServerEvent): void {
    const bytes = Buffer.from(data);
    let fields: any;
    try {
      fields = parseStrict(bytes);
    } catch {
      return;
    }
    if (!isId(fields?.action_id)) return;
    const { action_id: actionId, execution_id: executionId, expires_at: expiry } = fields;
    const entry = this.#entries.get(actionId) ?? {};
    if (this.#taken.has(actionId) && !entry.verifying) return;
    if (type === "ACTION_APPROVED") entry.decision ??= "approved";
    else if (type === "ACTION_DENIED") this.#denied.add(actionId);
    else if (type === "ACTION_PROPOSED" && isId(executionId) && !/^\.\.?$/.test(executionId)) {
      const expiresAt = (isId(expiry) && RFC_3339.test(expiry) && Date.parse(expiry)) || 0;
      entry.proposal ??= { actionId, executionId, expiresAt, bytes }; // The first one stands.
    } else return;
    if (this.#denied.has(actionId)) entry.decision = "denied";
    this.#entries.set(actionId, entry);
    this.#consider(entry);
  }

  close(): void {
    this.#closed = true;
    for (const entry of this.#entries.values()) entry.cancelTimer?.();
  }

  #consider(entry: Entry): void {
    const { proposal, decision } = entry;
    if (!proposal || entry.verifying) return;
    entry.cancelTimer?.();
    const leftMs = proposal.expiresAt - this.#clock.now();
    if (!decision && leftMs > 0) {
      const delayMs = Math.min(leftMs, LONGEST_TIMER_MS);
      entry.cancelTimer = this.#clock.setTimeout(() => this.#consider(entry), delayMs);
      return;
    }
    this.#taken.add(proposal.actionId);
    this.#entries.delete(proposal.actionId);
    if (leftMs <= 0) this.#verdicts.reject(proposal, "expiry");
    else if (decision === "denied") this.#verdicts.reject(proposal, "approval");
    else void this.#verifyThenRun(entry, proposal);
  }

  async #verifyThenRun(entry: Entry, proposal: Proposal): Promise<void> {
    entry.verifying = true; // A denial still counts.
    this.#entries.set(proposal.actionId, entry);
    const action = await this.#verdicts.verify(proposal.bytes).catch(() => undefined);
    this.#entries.delete(proposal.actionId);
    if (this.#closed) return;
    if (!action) this.#verdicts.reject(proposal, "digest");
    else if (entry.decision === "denied") this.#verdicts.reject(proposal, "approval");
    else if (this.#clock.now() >= proposal.expiresAt) this.#verdicts.reject(proposal, "expiry");
    else this.#verdicts.run(proposal, action);
  }
}
