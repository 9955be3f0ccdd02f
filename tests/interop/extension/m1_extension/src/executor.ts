import { spawn } from "node:child_process";

export interface Action {
  action_id: string;
  execution_id: string;
  tool_name: string;
  args: { command?: unknown; cwd?: unknown };
  digest_kid: string;
  signed_digest: string;
  expires_at: string;
}
export interface Outcome { state: string; reason?: string; exit_code?: number | null; stdout?: string; stderr?: string }

const MAX_OUTPUT = 256 * 1024;
const REDACTIONS: [RegExp, string][] = [
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/g, "[REDACTED]"],
  [/\b(Bearer|Basic)\s+[\w.~+/=-]{8,}/gi, "$1 [REDACTED]"],
  [/\beyJ[\w-]+\.[\w-]+\.[\w-]*/g, "[REDACTED]"],
  [/\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{20,}|xox[abprs]-[\w-]{10,}|sk-[\w-]{20,})/g, "[REDACTED]"],
  [/(:\/\/[^\s:/@]+:)[^\s@/]+@/g, "$1[REDACTED]@"],
  [/((?:password|passwd|secret|token|api[_-]?key)\w{0,32}["']?\s*[=:]\s*)(?:"[^"]*"|'[^']*'|\S+)/gi, "$1[REDACTED]"],
];

export const redact = (text: string) => REDACTIONS.reduce((out, [pattern, to]) => out.replace(pattern, to), text);

export function canonicalJson(value: any): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  return `{${Object.keys(value).sort().map((k) => `${JSON.stringify(k)}:${canonicalJson(value[k])}`).join(",")}}`;
}

/** The only place that starts a process. */
export function execute(action: Action, signal: AbortSignal): Promise<Outcome> {
  const { command, cwd } = action.args ?? {};
  if (action.tool_name !== "shell" || typeof command !== "string") {
    return Promise.resolve({ state: "failed", reason: "unsupported_tool" });
  }
  return new Promise<Outcome>((resolve, reject) => {
    const child = spawn(command, {
      shell: true, cwd: typeof cwd === "string" ? cwd : undefined,
      stdio: ["ignore", "pipe", "pipe"], timeout: 600_000, signal,
    });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8");
      child[name].on("data", (text: string) => {
        if (output[name].length < 2 * MAX_OUTPUT) output[name] += text;
      });
    }
    child.on("error", reject);
    child.on("close", (code) => resolve({
      state: code === 0 ? "succeeded" : "failed",
      exit_code: code,
      stdout: redact(output.stdout).slice(0, MAX_OUTPUT),
      stderr: redact(output.stderr).slice(0, MAX_OUTPUT),
    }));
  }).catch(() => ({ state: "failed", reason: "spawn_error" }));
}
