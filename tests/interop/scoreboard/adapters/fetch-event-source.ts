import { fetchEventSource } from "@microsoft/fetch-event-source";
import { type Instance, type Params, serve } from "../../../../conformance/kits/typescript/wiregate-kit.ts";

Object.assign(globalThis, { window: globalThis, document: new EventTarget() }); // It is for browsers.

class Client {
  #closed = new AbortController();
  constructor(readonly instance: Instance) {}

  open({ url }: Params) {
    const ended = () => this.instance.emit("ended");
    void fetchEventSource(url, {
      signal: this.#closed.signal,
      onmessage: ({ event, data }) => this.instance.emit("message", { type: event || "message", data }),
      onclose: ended,
      onerror: ended,
    });
  }

  close() {
    this.#closed.abort();
  }
}

const roles = { "sse-client": Client };
serve({ name: "@microsoft/fetch-event-source", version: "", roles, virtualClock: false });
