import * as vscode from "vscode";
import { Companion, report } from "./companion";
import { ENVIRONMENTS } from "./config";

export function activate(context: vscode.ExtensionContext): void {
  const output = vscode.window.createOutputChannel("M1 Copilot");
  let current: Companion | undefined;
  const companion = () => (current ??= new Companion(context, output));
  const stop = () => {
    current?.dispose();
    current = undefined;
  };
  const command = (name: string, run: (text?: string) => Promise<unknown>) =>
    vscode.commands.registerCommand(`m1Copilot.${name}`, (arg) => run(typeof arg === "string" ? arg : undefined).catch(report));

  context.subscriptions.push(
    output,
    { dispose: stop },
    vscode.window.registerUriHandler({ handleUri: (uri) => current?.auth.handleUri(uri) }),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("m1Copilot") && stop()),
    command("start", async () => {
      await companion().start();
      output.show(true);
    }),
    command("sendMessage", async (text) => {
      text ??= await vscode.window.showInputBox({ prompt: "Message to M1" });
      return text && companion().send(text);
    }),
    command("openSession", async (id) => {
      id ??= await vscode.window.showInputBox({ prompt: "Session id" });
      if (!id) return;
      const active = companion();
      await active.start();
      active.open(id);
    }),
    command("signOut", async () => {
      stop();
      for (const name of Object.keys(ENVIRONMENTS)) {
        for (const slot of ["refresh.agents", "refresh.keycloak", "keys"]) await context.secrets.delete(`${name}.${slot}`);
        await context.workspaceState.update(`${name}.outbox`, undefined);
      }
    }),
  );
}
