import * as vscode from "vscode";

export const CLIENT_ID = "m1-copilot-client";
export const ENVIRONMENTS = {
  PRD: { agents: "https://agents.m1.invalid", issuer: "https://sso.m1.invalid/realms/m1" },
  UAT: { agents: "https://agents.uat.m1.invalid", issuer: "https://sso.uat.m1.invalid/realms/m1-uat" },
  DEV: { agents: "https://agents.dev.m1.invalid", issuer: "https://sso.uat.m1.invalid/realms/m1-uat" },
};
export type Config = ReturnType<typeof readConfig>;

export function readConfig() {
  const settings = vscode.workspace.getConfiguration("m1Copilot");
  const wanted = settings.get<string>("environment", "PRD");
  const dev = settings.get<boolean>("devMode", false);
  const name: keyof typeof ENVIRONMENTS = dev && (wanted === "DEV" || wanted === "UAT") ? wanted : "PRD";
  return {
    name,
    ...ENVIRONMENTS[name],
    scopes: settings.get<string>("keycloak.scopes", "openid profile email"),
    mockAuth: dev && settings.get<boolean>("useMockAuth", false),
    hmacKeys: settings.get<Record<string, string>>("hmacKeys", {}),
  };
}
