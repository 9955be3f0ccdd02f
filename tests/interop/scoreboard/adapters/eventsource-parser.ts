import { EventSourceParserStream } from "eventsource-parser/stream";
import { type Instance, type Params, serve } from "../../../../conformance/kits/typescript/wiregate-kit.ts";

class Client {
  constructor(readonly instance: Instance) {}

  async #read(url: string) {
    const text = (await fetch(url)).body!.pipeThrough(new TextDecoderStream());
    for await (const { event, data } of text.pipeThrough(new EventSourceParserStream())) {
      this.instance.emit("message", { type: event ?? "message", data }); // It leaves the default to us.
    }
  }

  open({ url }: Params) {
    this.#read(url).catch(console.error).finally(() => this.instance.emit("ended"));
  }
}

const roles = { "sse-client": Client };
serve({ name: "eventsource-parser", version: "", roles, virtualClock: false });
