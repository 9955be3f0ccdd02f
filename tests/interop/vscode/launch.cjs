// Starts the agent host as the editor would: node launch.cjs VSCODE_FOLDER USER_DATA_DIR
const { fork } = require("node:child_process");
const path = require("node:path");

const [vscode, userData] = process.argv.slice(2);
const out = path.join(vscode, "out");
// The host publishes its registry entry only under Electron, which it knows by this port.
const parentPort = `import { EventEmitter } from "node:events";
  process.parentPort = Object.assign(new EventEmitter(), { postMessage() {} });`;
const logs = path.join(userData, "logs");

const host = fork(
  path.join(out, "bootstrap-fork.js"),
  ["--type=agentHost", "--user-data-dir", userData, "--logsPath", logs, "--disable-telemetry"],
  {
    execArgv: ["--import", `data:text/javascript,${encodeURIComponent(parentPort)}`],
    env: {
      ...process.env,
      VSCODE_ESM_ENTRYPOINT: "vs/platform/agentHost/node/agentHostMain",
      VSCODE_PARENT_PID: String(process.pid),
      VSCODE_NLS_CONFIG: JSON.stringify({
        userLocale: "en",
        osLocale: "en",
        resolvedLanguage: "en",
        defaultMessagesFile: path.join(out, "nls.messages.json"),
      }),
    },
  },
);
host.on("exit", (code) => process.exit(code ?? 1));
