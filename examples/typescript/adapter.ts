import { serve } from "../../conformance/kits/typescript/wiregate-kit.ts";
import { Refusal } from "./canonical-json.ts";
import { ops } from "./ops.ts";

serve({ name: "typescript-example", version: "1.0.0", ops, refusals: [Refusal] });
