// The npm package `canonicalize`, called as most projects call it.
import canonicalize from "canonicalize";
import { serve } from "../../../conformance/kits/typescript/wiregate-kit.ts";

serve({
  name: "npm canonicalize",
  version: "4.0.0",
  ops: {
    canonicalize: (p) => ({ canonical: Buffer.from(canonicalize(JSON.parse(p.json.toString()))!) }),
  },
  refusals: [Error], // It has no error class of its own.
});
