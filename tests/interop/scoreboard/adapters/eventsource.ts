import { EventSource } from "eventsource";
import { type Instance, type Params, serve } from "../../../../conformance/kits/typescript/wiregate-kit.ts";

class Client {
  #source?: EventSource;
  constructor(readonly instance: Instance) {}

  open({ url, types }: Params) {
    this.#source = new EventSource(url);
    this.#source.onerror = () => this.instance.emit("ended");
    for (const type of types) {
      this.#source.addEventListener(type, ({ data, lastEventId }) =>
        this.instance.emit("message", { type, data, last_event_id: lastEventId }),
      );
    }
  }

  close() {
    this.#source?.close();
  }
}

serve({ name: "eventsource", version: "", roles: { "sse-client": Client }, virtualClock: false });
