// The key cache, as in spec/m1/keys.md.

import { Refusal } from "../canonical-json.ts";
import { readKey, type Verified, verify } from "../digest.ts";
import type { Account } from "./account.ts";
import { members, type Network, type Options } from "./platform.ts";

type KeySet = Record<string, string>;

const PAUSE_MS = 10_000;

export class Keys {
  #options: Options;
  #network: Network;
  #account: Account;
  #cached?: { keys: KeySet; staleAt: number };
  #fetching?: Promise<KeySet>;
  #forced = false;
  #notBefore = 0;

  constructor(options: Options, network: Network, account: Account) {
    this.#options = options;
    this.#network = network;
    this.#account = account;
    for (const key of Object.values(options.hmacKeys ?? {})) account.secrets.add(key);
  }

  /** Throws unless the digest is good. */
  async verify(action: Uint8Array): Promise<Verified> {
    const { hmacKeys, digest, clock } = this.#options;
    if (hmacKeys && Object.keys(hmacKeys).length > 0) return verify(action, hmacKeys, digest);
    const cached = this.#cached && clock.now() < this.#cached.staleAt && this.#cached.keys;
    const fetchedForThis = !cached && !this.#fetching;
    const keys = cached || (await this.#fetch());
    try {
      return verify(action, keys, digest);
    } catch (error) {
      const curable = error instanceof Refusal && /unknown-kid|bad-digest/.test(error.reason);
      if (!curable || fetchedForThis) throw error;
    }
    this.#cached = undefined;
    this.#forced = true;
    return verify(action, await this.#fetch(), digest);
  }

  #fetch(): Promise<KeySet> {
    return (this.#fetching ??= this.#bootstrap().finally(() => (this.#fetching = undefined)));
  }

  async #bootstrap(): Promise<KeySet> {
    const { clock, digest } = this.#options;
    if (clock.now() < this.#notBefore) await this.#network.sleep(this.#notBefore - clock.now());
    const askedAt = clock.now();
    if (this.#forced) this.#notBefore = askedAt + PAUSE_MS;
    const { status, text } = await this.#account.call("/config/companion-bootstrap");
    const { active_kid, keys, ttl_seconds } = members(text);
    if (status !== 200 || !Number.isInteger(ttl_seconds) || !Object.hasOwn(keys ?? {}, active_kid)) {
      throw new Refusal("unavailable");
    }
    for (const key of Object.values<string>(keys)) {
      readKey(key, digest);
      this.#account.secrets.add(key);
    }
    this.#cached = { keys, staleAt: askedAt + ttl_seconds * 1000 };
    this.#forced = false;
    return keys;
  }
}
