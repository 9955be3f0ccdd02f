// Server-sent events, as in spec/m1/event-stream.md.

export interface ServerEvent {
  type: string;
  data: string;
}

const MAX_EVENT_CHARACTERS = 16 * 1024 * 1024;

/** For one connection. */
export class EventParser {
  lastEventId: string;
  #id: string;
  #type = "";
  #data = "";
  #line = "";
  #afterCr = false;
  #decoder = new TextDecoder(); // It drops one byte order mark.

  constructor(lastEventId = "") {
    this.lastEventId = this.#id = lastEventId;
  }

  feed(chunk: Uint8Array): ServerEvent[] {
    const text = this.#decoder.decode(chunk, { stream: true });
    if (text === "") return [];
    const lines = text.slice(this.#afterCr && text[0] === "\n" ? 1 : 0).split(/\r\n|\r|\n/);
    this.#afterCr = text.endsWith("\r");
    lines[0] = this.#line + lines[0];
    this.#line = lines.pop()!;
    const events = lines.flatMap((line) => (line === "" ? this.#dispatch() : this.#field(line)));
    if (this.#line.length + this.#data.length > MAX_EVENT_CHARACTERS) throw new Error("too large");
    return events;
  }

  #field(line: string): [] {
    const [, name, value] = /^([^:]*):? ?(.*)$/s.exec(line)!;
    if (name === "data") this.#data += value + "\n";
    else if (name === "event") this.#type = value;
    else if (name === "id" && !value.includes("\0")) this.#id = value;
    return [];
  }

  #dispatch(): ServerEvent[] {
    const event = { type: this.#type || "message", data: this.#data.slice(0, -1) };
    const events = this.#data === "" ? [] : [event];
    this.lastEventId = this.#id;
    this.#type = this.#data = "";
    return events;
  }
}
