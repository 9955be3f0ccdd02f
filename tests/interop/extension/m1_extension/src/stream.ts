import { Auth, SignInRequired } from "./auth";

export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const done = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", done);
      resolve();
    };
    const timer = setTimeout(done, ms);
    signal.addEventListener("abort", done);
  });
}

async function* lines(body: any): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let rest = "";
  let afterCr = false;
  for await (const chunk of body) {
    const text = decoder.decode(chunk, { stream: true });
    if (!text) continue;
    const parts = (rest + (afterCr ? text.replace(/^\n/, "") : text)).split(/\r\n|\r|\n/);
    afterCr = text.endsWith("\r");
    rest = parts.pop()!;
    if (rest.length > 4_000_000) throw new Error("Event too large.");
    yield* parts;
  }
}

/** Follows a session's events until aborted, reconnecting with backoff. */
export async function follow(auth: Auth, session: string, signal: AbortSignal, onEvent: (name: string, data: any) => void) {
  let lastId = "";
  let delay = 1000;
  while (!signal.aborted) {
    try {
      const headers = { Accept: "text/event-stream", ...(lastId ? { "Last-Event-ID": lastId } : {}) };
      const response = await auth.request(`/events/stream/session/${encodeURIComponent(session)}`, { headers, signal });
      if (!response.ok) {
        await response.body?.cancel();
        if (response.status === 403 || response.status === 404) return "The session is not available.";
        throw new Error(`Stream failed (${response.status}).`);
      }
      let [name, id, data] = ["", lastId, [] as string[]];
      for await (const line of lines(response.body)) {
        if (signal.aborted) return;
        const [, field, value] = /^([^:]*):? ?(.*)$/s.exec(line)!;
        if (field === "event") name = value;
        else if (field === "id") id = value;
        else if (field === "data") data.push(value);
        else if (!line) {
          let payload;
          try { payload = JSON.parse(data.join("\n")); } catch { /* keep-alive or malformed */ }
          if (payload) onEvent(name, payload);
          [name, lastId, data, delay] = ["", id, [], 1000];
        }
      }
    } catch (error) {
      if (error instanceof SignInRequired) return error.message;
    }
    await sleep(delay * (0.75 + Math.random() / 2), signal);
    delay = Math.min(delay * 2, 30_000);
  }
}
