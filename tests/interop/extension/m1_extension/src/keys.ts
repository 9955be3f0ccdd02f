import { createHmac, timingSafeEqual } from "node:crypto";
import type * as vscode from "vscode";
import { Auth } from "./auth";
import { Config } from "./config";
import { Action, canonicalJson } from "./executor";

type Keys = Record<string, string>;

function matches(action: Action, keys: Keys): boolean {
  const key = keys[action.digest_kid];
  if (typeof key !== "string" || !key || !/^[0-9a-f]{64}$/i.test(action.signed_digest)) return false;
  const { action_id, tool_name, args } = action;
  const digest = createHmac("sha256", key).update(canonicalJson({ action_id, tool_name, args })).digest();
  return timingSafeEqual(digest, Buffer.from(action.signed_digest, "hex"));
}

export class KeyRing {
  constructor(private config: Config, private auth: Auth, private secrets: vscode.SecretStorage, private signal: AbortSignal) {}

  async load(refetch = false): Promise<Keys> {
    if (Object.keys(this.config.hmacKeys).length) return this.config.hmacKeys;
    const slot = `${this.config.name}.keys`;
    if (refetch) await this.secrets.delete(slot);
    const cached = JSON.parse((await this.secrets.get(slot)) ?? "null");
    if (cached && Date.now() < cached.expiresAt) return cached.keys;
    const response = await this.auth.request("/config/companion-bootstrap");
    if (!response.ok) throw new Error(`Key bootstrap failed (${response.status}).`);
    const { active_kid, keys, ttl_seconds } = (await response.json()) as any;
    if (!keys || typeof keys !== "object") throw new Error("Malformed key bootstrap.");
    this.signal.throwIfAborted();
    await this.secrets.store(slot, JSON.stringify({ active_kid, keys, expiresAt: Date.now() + ttl_seconds * 1000 }));
    return keys;
  }

  async verify(action: Action): Promise<boolean> {
    return matches(action, await this.load()) || matches(action, await this.load(true));
  }
}
