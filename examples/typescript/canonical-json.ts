// Canonical JSON (RFC 8785) with wiregate's refusals. Copy this file; it has no dependencies.
//
// Read what arrives with `parseStrict`, not JSON.parse, which hides duplicate names and rounds
// large numbers before anything can check them.

export type Json = null | boolean | number | string | Json[] | { [name: string]: Json };

export class Refusal extends Error {
  readonly reason: string;
  constructor(reason: string) {
    super(`refused: ${reason}`);
    this.reason = reason;
  }
}

const MAX_DEPTH = 128;
const MAX_BYTES = 16 * 1024 * 1024;
const WHITESPACE = /[ \t\r\n]*/y;
const SCALAR = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
// Without ignoreBOM, the decoder would drop a byte order mark silently.
const UTF8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

function wellFormed(text: string): string {
  if (/\p{Surrogate}/u.test(text)) throw new Refusal("lone-surrogate");
  return text;
}

/** The canonical text of a value. Sign its UTF-8 bytes. */
export function canonicalJson(value: unknown, depth = 0): string {
  if (typeof value === "string") return JSON.stringify(wellFormed(value));
  if (typeof value === "number" && !Number.isFinite(value)) throw new Refusal("non-finite");
  if (value === null || typeof value === "number" || typeof value === "boolean") return `${value}`;
  if (depth === MAX_DEPTH) throw new Refusal("too-deep");
  if (Array.isArray(value)) {
    return `[${Array.from(value, (item) => canonicalJson(item, depth + 1)).join(",")}]`;
  }
  if (Object.prototype.toString.call(value) !== "[object Object]") {
    throw new TypeError("not a JSON value"); // Such as undefined, a Date or a Map.
  }
  // Joined as text: an object rebuilt from sorted names would put "9" before "10" again.
  const object = value as Record<string, unknown>;
  const members = Object.keys(object)
    .sort()
    .map((name) => `${canonicalJson(name)}:${canonicalJson(object[name], depth + 1)}`);
  return `{${members.join(",")}}`;
}

/** A decimal's significant digits and its magnitude, the same for every spelling of it. */
function exactValue(literal: string): string {
  const [, whole, fraction = "", exponent = "0"] = /(\d+)(?:\.(\d+))?(?:e(.+))?/i.exec(literal)!;
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return end ? `${digits.slice(0, end)}e${Number(exponent) + digits.length - fraction.length}` : "0";
}

function readNumber(literal: string): number {
  const value = Number(literal);
  if (!Number.isFinite(value)) throw new Refusal("non-finite");
  if (value === 0 && exactValue(literal) !== "0") throw new Refusal("underflow");
  if (Math.abs(value) >= 2 ** 53 && exactValue(literal) !== exactValue(String(value))) {
    throw new Refusal("inexact-number");
  }
  return value + 0; // Turns -0 into 0, as the canonical bytes do.
}

class Parser {
  #text: string;
  #at = 0;

  constructor(text: string) {
    this.#text = text;
  }

  document(): Json {
    const value = this.#value(0);
    if (this.#peek() !== undefined) throw new Refusal("syntax");
    return value;
  }

  #match(pattern: RegExp): string {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.#text);
    if (found === null) throw new Refusal("syntax");
    this.#at = pattern.lastIndex;
    return found[0];
  }

  #peek(): string | undefined {
    if (this.#text.charCodeAt(this.#at) <= 0x20) this.#match(WHITESPACE);
    return this.#text[this.#at];
  }

  #take(token: string): boolean {
    const present = this.#peek() === token;
    if (present) this.#at++;
    return present;
  }

  #items(close: string, depth: number, readItem: () => void): void {
    if (depth === MAX_DEPTH) throw new Refusal("too-deep");
    if (this.#take(close)) return;
    do readItem();
    while (this.#take(","));
    if (!this.#take(close)) throw new Refusal("syntax");
  }

  #value(depth: number): Json {
    if (this.#take("[")) {
      const array: Json[] = [];
      this.#items("]", depth, () => array.push(this.#value(depth + 1)));
      return array;
    }
    if (this.#take("{")) {
      const object: Record<string, Json> = Object.create(null); // So "__proto__" is just a name.
      this.#items("}", depth, () => {
        const name = this.#string();
        if (!this.#take(":")) throw new Refusal("syntax");
        if (name in object) throw new Refusal("duplicate-name");
        object[name] = this.#value(depth + 1);
      });
      return object;
    }
    if (this.#peek() === '"') return this.#string();
    const literal = this.#match(SCALAR);
    return /^[tfn]/.test(literal) ? JSON.parse(literal) : readNumber(literal);
  }

  #string(): string {
    if (!this.#take('"')) throw new Refusal("syntax");
    const text = this.#text;
    const start = this.#at - 1;
    let end = this.#at;
    while (end < text.length && text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
    this.#at = end + 1;
    let value: string;
    try {
      value = JSON.parse(text.slice(start, this.#at));
    } catch {
      throw new Refusal("syntax");
    }
    return wellFormed(value);
  }
}

/** Like JSON.parse, but throws Refusal for input that two parsers would read differently. */
export function parseStrict(bytes: Uint8Array): Json {
  if (bytes.length > MAX_BYTES) throw new Refusal("too-large");
  let text: string;
  try {
    text = UTF8.decode(bytes);
  } catch {
    throw new Refusal("encoding");
  }
  if (text.startsWith("\ufeff")) throw new Refusal("bom");
  return new Parser(text).document();
}

export function canonicalize(bytes: Uint8Array): Uint8Array {
  return new TextEncoder().encode(canonicalJson(parseStrict(bytes)));
}
