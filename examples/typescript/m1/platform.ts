// What the client is given, and its one way to the network.

import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { buffer } from "node:stream/consumers";
import { Refusal } from "../canonical-json.ts";
import type { Binding } from "../digest.ts";

export interface Clock {
  now(): number;
  setTimeout(callback: () => void, delayMs: number): () => void;
}

export interface Options {
  serverUrl: string;
  issuer: string;
  ca?: string;
  uriScheme: string;
  scopes?: string[];
  hmacKeys?: Record<string, string>;
  digest: Binding;
  bufferLimit: number;
  persistentBuffer?: boolean;
  /** Stands for the editor's secret storage. */
  storage: Record<string, string>;
  clock: Clock;
  jitter(): number;
}

export interface Request {
  method?: "GET" | "POST";
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

const REQUEST_MS = 40_000;

export class Network {
  #options: Options;
  #agent: Agent;
  #closed = false;

  constructor(options: Options) {
    if (![options.serverUrl, options.issuer].every((url) => url.startsWith("https://"))) {
      throw new Refusal("insecure-url");
    }
    this.#options = options;
    this.#agent = new Agent({ ca: options.ca, keepAlive: true });
  }

  /** Resolves when the headers have come. Node follows no redirect. */
  open(url: string, { body, ...rest }: Request): Promise<IncomingMessage> {
    if (this.#closed) return Promise.reject(new Refusal("closed"));
    const outgoing = request(url, { ...rest, agent: this.#agent });
    const response = new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.on("response", resolve).on("error", reject).end(body);
    });
    return this.#inTime(response, outgoing);
  }

  async text(response: IncomingMessage): Promise<string> {
    return (await this.#inTime(buffer(response), response)).toString();
  }

  async #inTime<T>(work: Promise<T>, stream: { destroy(error: Error): void }): Promise<T> {
    const expire = () => stream.destroy(new Error("timeout"));
    const cancel = this.#options.clock.setTimeout(expire, REQUEST_MS);
    try {
      return await work;
    } catch {
      throw new Refusal("unavailable");
    } finally {
      cancel();
    }
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.#options.clock.setTimeout(resolve, delayMs));
  }

  backOff(failures: number): Promise<void> {
    return this.sleep(Math.min(20_000, 200 * 2 ** failures) * (1 + this.#options.jitter() / 2));
  }

  close(): void {
    this.#closed = true;
    this.#agent.destroy();
  }
}

/** The members of a JSON object; none if the text is anything else. */
export function members(text: string): Record<string, any> {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}
