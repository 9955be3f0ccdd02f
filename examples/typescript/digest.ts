// Signs and verifies an M1 action. Copy this file with canonical-json.ts.

import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { canonicalJson, type Json, parseStrict, Refusal } from "./canonical-json.ts";

/** Both sides must agree on these. The defaults are 1, object, utf8 and hex. */
export interface Binding {
  version?: 1 | 2;
  envelope?: "object" | "array";
  key_encoding?: "utf8" | "hex" | "base64";
  digest_encoding?: "hex" | "base64" | "base64url";
  digest_prefix?: string;
  members?: string[];
  args_digest?: string;
  leading_member?: string;
}

type JsonObject = { [name: string]: Json };

/** What the digest vouches for. Show and run these values, not a second parse of the action. */
export interface Verified {
  action_id: string;
  tool_name: string;
  args: JsonObject;
}

const V1_FIELDS = ["action_id", "tool_name", "args"];
const V2_FIELDS = [...V1_FIELDS, "digest_kid", "expires_at", "execution_id", "session_id"];

const isObject = (value: Json | undefined): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function readAction(bytes: Uint8Array): JsonObject {
  const action = parseStrict(bytes);
  if (!isObject(action)) throw new Refusal("malformed");
  return action;
}

function field(action: JsonObject, name: string): Json {
  const value = action[name];
  if (Number.isInteger(value) && ![...V2_FIELDS, "signed_digest"].includes(name)) return value;
  if (name === "args" ? !isObject(value) : typeof value !== "string") throw new Refusal("malformed");
  return value;
}

function signedText(action: JsonObject, binding: Binding): string {
  const { version, envelope, args_digest, leading_member } = binding;
  const names = binding.members?.length ? binding.members : version === 2 ? V2_FIELDS : V1_FIELDS;
  const members = names.map((name): [string, Json] => {
    const value = field(action, name);
    if (name !== "args" || !args_digest) return [name, value];
    return [args_digest, createHash("sha256").update(canonicalJson(value)).digest("hex")];
  });
  if (version === 2) members.unshift(["version", "m1-action-v2"]);
  const values = members.map(([, value]) => value);
  const lead = leading_member ? `${field(action, leading_member)}.` : "";
  return lead + canonicalJson(envelope === "array" ? values : Object.fromEntries(members));
}

export function readKey(text: string, { key_encoding = "utf8" }: Binding = {}): Buffer {
  const key = Buffer.from(text, key_encoding);
  // Buffer.from skips what it cannot decode, so check that nothing was lost.
  const intact = key.toString(key_encoding) === (key_encoding === "hex" ? text.toLowerCase() : text);
  if (!intact || key.length < 32) throw new Refusal("bad-key");
  return key;
}

function mac(text: string, key: string, binding: Binding): string {
  const hmac = createHmac("sha256", readKey(key, binding)).update(text, "utf8");
  return (binding.digest_prefix ?? "") + hmac.digest(binding.digest_encoding ?? "hex");
}

export function sign(action: Uint8Array, key: string, binding: Binding = {}): string {
  return mac(signedText(readAction(action), binding), key, binding);
}

/** Throws Refusal unless the digest is right under the one key that `digest_kid` names. */
export function verify(
  bytes: Uint8Array,
  keys: Record<string, string>,
  binding: Binding = {},
): Verified {
  const action = readAction(bytes);
  const text = signedText(action, binding);
  const kid = field(action, "digest_kid") as string;
  const claimed = Buffer.from(field(action, "signed_digest") as string);
  if (!Object.hasOwn(keys, kid)) throw new Refusal("unknown-kid");
  const expected = Buffer.from(mac(text, keys[kid], binding));
  if (claimed.length !== expected.length || !timingSafeEqual(claimed, expected)) {
    throw new Refusal("bad-digest");
  }
  const { action_id, tool_name, args } = action;
  return { action_id, tool_name, args } as Verified;
}
