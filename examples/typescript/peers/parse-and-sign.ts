// A signer and verifier as most projects write them: JSON.parse, npm `canonicalize` and an HMAC.
import { createHmac, timingSafeEqual } from "node:crypto";
import canonicalize from "canonicalize";
import { Refused, serve } from "../../../conformance/kits/typescript/wiregate-kit.ts";

function digest({ action_id, tool_name, args }: any, key: string): Buffer {
  return createHmac("sha256", key).update(canonicalize({ action_id, tool_name, args })!).digest();
}

serve({
  name: "JSON.parse, npm canonicalize and HMAC",
  version: "",
  ops: {
    "digest.sign": (p) => ({ digest: digest(JSON.parse(p.action), p.key).toString("hex") }),
    "digest.verify": (p) => {
      const action = JSON.parse(p.action);
      const expected = digest(action, p.keys[action.digest_kid]);
      if (!timingSafeEqual(Buffer.from(action.signed_digest, "hex"), expected)) throw new Refused();
    },
  },
  refusals: [Error],
});
