// A common recipe, and a wrong one: sort the keys, rebuild the object, then JSON.stringify.
import { serve } from "../../../conformance/kits/typescript/wiregate-kit.ts";

function sorted(value: any): any {
  if (Array.isArray(value)) return value.map(sorted);
  if (value === null || typeof value !== "object") return value;
  const rebuilt: any = {};
  for (const name of Object.keys(value).sort()) rebuilt[name] = sorted(value[name]);
  return rebuilt;
}

serve({
  name: "sort-and-rebuild",
  version: "",
  ops: {
    canonicalize: (p) => ({
      canonical: Buffer.from(JSON.stringify(sorted(JSON.parse(p.json.toString())))),
    }),
  },
  refusals: [SyntaxError, RangeError],
});
