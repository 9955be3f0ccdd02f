import type { Op } from "../../conformance/kits/typescript/wiregate-kit.ts";
import { canonicalize } from "./canonical-json.ts";
import { sign, verify } from "./digest.ts";

export const ops: Record<string, Op> = {
  canonicalize: (p) => ({ canonical: canonicalize(p.json) }),
  "digest.sign": (p) => ({ digest: sign(p.action, p.key, p.binding) }),
  "digest.verify": (p) => void verify(p.action, p.keys, p.binding),
};
