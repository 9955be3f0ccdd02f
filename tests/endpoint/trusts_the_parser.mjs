// An adapter for the usual first attempt: it judges what `new URL` gives back. It only parses.
import { createInterface } from "node:readline";

function isAllowed(text) {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password, search, hash, hostname } = new URL(text);
  if (username || password || search || hash) return false;
  if (["0.0.0.0", "[::]", "[::ffff:0:0]"].includes(hostname)) return false;
  const loopback = /^(localhost|127(\.\d+){3}|\[::1\]|\[::ffff:7f..:\w+\])$/.test(hostname);
  return protocol === "wss:" || (protocol === "ws:" && loopback);
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, op, params } = JSON.parse(line);
  const hello = { protocol: 1, name: "trusts-the-parser", version: "1", ops: ["endpoint.check"] };
  const reply = op === "hello" ? { ok: hello } : isAllowed(params.url) ? { ok: {} } : { refused: {} };
  console.log(JSON.stringify({ id, ...reply }));
}
