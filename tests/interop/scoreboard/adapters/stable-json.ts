// Any package that turns a value into JSON text. Its name and its export are the arguments.
import { serve } from "../../../../conformance/kits/typescript/wiregate-kit.ts";

const [name, member = "default"] = process.argv.slice(2);
const stringify = (await import(name))[member];

serve({
  name,
  version: "",
  ops: { canonicalize: (p) => ({ canonical: Buffer.from(stringify(JSON.parse(p.json))) }) },
  refusals: [Error],
});
