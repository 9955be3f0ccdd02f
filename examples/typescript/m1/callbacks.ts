// Redaction and the offline buffer, as in spec/m1/callbacks.md.

import type { Account } from "./account.ts";
import type { Network, Options } from "./platform.ts";

const GAP = String.raw`(?:[ \t]|\x1b\[[0-9;]{0,20}m){0,20}`; // Spaces and colour codes.
const NAME = String.raw`passw(?:or)?d|passphrase|pwd|secret|token|(?:api|access|secret)[_-]?key`;
const VALUE = String.raw`\\+".*?(?:\\+"|$)|"(?:\\.|[^"\\\n])*"?\S*|'[^'\n]*'?\S*|\S+`;
// Group 1 stays. No pattern looks at what is before it: a colour code or a diff's sign may be.
const PATTERNS = [
  /()-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,40}PRIVATE KEY-----|$)/gs,
  /()(?:AKIA|ASIA)[0-9A-Z]{16}/g,
  /()gh[pousr]_[0-9A-Za-z]{36,}/g,
  /(:\/\/[^\s/:@]{0,256}:)[^\s/]{1,256}(?=@)/g,
  /(Bearer(?: |%20)+)\S+/gi,
  new RegExp(String.raw`((?:${NAME})\\{0,9}["']?${GAP}(?:=>?|:|%3D)${GAP})(?:${VALUE})`, "gim"),
];
// It takes a whole run, so that a long one is not searched again from each eyJ.
const JWT = /eyJ[\w-]*(\.[\w-]+\.[\w.-]*)?/g;

/** Takes the whole output, so that no chunk border can hide a secret. */
export function redact(output: Uint8Array, ownSecrets: Iterable<string>): string {
  let text = Buffer.from(output).toString();
  for (const secret of ownSecrets) {
    text = text.replaceAll(secret, "***").replaceAll(encodeURIComponent(secret), "***");
  }
  text = text.replace(JWT, (run, rest) => (rest ? "***" : run));
  return PATTERNS.reduce((rest, pattern) => rest.replace(pattern, "$1***"), text);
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
      if (status >= 500 || (status >= 300 && status < 400) || [401, 408, 429].includes(status)) {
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
