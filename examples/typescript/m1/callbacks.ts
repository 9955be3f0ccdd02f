// Redaction and the offline buffer, as in spec/m1/callbacks.md.

import type { Account } from "./account.ts";
import type { Network, Options } from "./platform.ts";

const PATTERNS = [
  /-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)/gs,
  /AKIA[0-9A-Z]{16}/g,
  /ghp_[0-9A-Za-z]{36}/g,
  /(?<![\w-])eyJ[\w-]+\.[\w-]+\.[\w-]+/g,
  /Bearer +\S+/gi,
  /password=\S+/gi,
];

/** Takes the whole output, so that no chunk border can hide a secret. */
export function redact(output: Uint8Array, ownSecrets: Iterable<string>): string {
  const hide = (text: string, secret: string | RegExp) => text.replaceAll(secret, "***");
  return [...ownSecrets, ...PATTERNS].reduce(hide, Buffer.from(output).toString());
}

/** First in, first out. When it is full, new callbacks are lost. */
export class Outbox {
  #options: Options;
  #network: Network;
  #account: Account;
  #queue: [executionId: string, body: object][];
  #sending = false;
  #closed = false;

  constructor(options: Options, network: Network, account: Account) {
    this.#options = options;
    this.#network = network;
    this.#account = account;
    this.#queue = JSON.parse(options.storage.outbox ?? "[]");
    void this.#flush();
  }

  put(executionId: string, body: object): void {
    if (this.#closed || this.#queue.length >= this.#options.bufferLimit) return;
    this.#queue.push([executionId, body]);
    this.#save();
    void this.#flush();
  }

  close(): void {
    this.#closed = true;
  }

  async #flush(): Promise<void> {
    if (this.#sending) return;
    this.#sending = true;
    for (let failures = 0; this.#queue.length > 0 && !this.#closed; ) {
      const [executionId, body] = this.#queue[0];
      const path = `/webhook/callbacks/${encodeURIComponent(executionId)}`;
      const { status } = await this.#account.call(path, body).catch(() => ({ status: 503 }));
      if (status >= 500 || [401, 408, 429].includes(status)) {
        await this.#network.backOff(failures++);
      } else {
        failures = 0;
        this.#queue.shift();
        this.#save();
      }
    }
    this.#sending = false;
  }

  #save(): void {
    if (this.#options.persistentBuffer && !this.#closed) {
      this.#options.storage.outbox = JSON.stringify(this.#queue);
    }
  }
}
