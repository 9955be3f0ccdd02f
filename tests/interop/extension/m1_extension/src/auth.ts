import { createHash, randomBytes } from "node:crypto";
import * as vscode from "vscode";
import { CLIENT_ID, Config } from "./config";

interface Tokens { access_token: string; refresh_token?: string; expires_in?: number }
export class SignInRequired extends Error {}
const random = () => randomBytes(32).toString("base64url");

/** Keycloak login, bridged to m1-agents' own tokens. Access tokens stay in memory. */
export class Auth {
  private access?: { token: string; renewAt: number };
  private keycloak?: { token: string; expiresAt: number };
  private renewal?: Promise<string>;
  private pending?: { state: string; finish(query: URLSearchParams): void };

  constructor(private config: Config, private secrets: vscode.SecretStorage, private signal: AbortSignal) {}

  handleUri(uri: vscode.Uri): void {
    const query = new URLSearchParams(uri.query);
    if (uri.path === "/auth-callback" && query.get("state") === this.pending?.state) this.pending.finish(query);
  }

  async signIn(): Promise<void> {
    try {
      await this.token();
    } catch (error) {
      if (!(error instanceof SignInRequired)) throw error;
      await this.login();
      await this.token();
    }
  }

  /** Calls m1-agents with the exchanged token, renewing it once on a 401. */
  async request(path: string, init: RequestInit = {}): Promise<Response> {
    for (let attempt = 0; ; attempt++) {
      const token = await this.token();
      const response = await fetch(this.config.agents + path, {
        ...init,
        redirect: "error",
        signal: AbortSignal.any([this.signal, init.signal ?? AbortSignal.timeout(30_000)]),
        headers: { ...init.headers, Authorization: `Bearer ${token}` },
      });
      if (response.status !== 401 || attempt > 0) return response;
      await response.body?.cancel();
      if (this.access?.token === token) this.access = undefined;
    }
  }

  post(path: string, body: unknown): Promise<Response> {
    return this.request(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  }

  private async token(): Promise<string> {
    this.signal.throwIfAborted();
    if (this.config.mockAuth) return "mock-token";
    if (this.access && Date.now() < this.access.renewAt) return this.access.token;
    return (this.renewal ??= this.renew().finally(() => (this.renewal = undefined)));
  }

  private async renew(): Promise<string> {
    const url = `${this.config.agents}/auth/exchange`;
    const tokens =
      (await this.refresh("agents", url, {})) ??
      (await this.grant("agents", url, {
        grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
        subject_token: await this.keycloakToken(),
        subject_token_type: "urn:ietf:params:oauth:token-type:access_token",
      }));
    if (!tokens) throw new SignInRequired("The sign-in was not accepted. Run Start M1 Copilot.");
    const life = (tokens.expires_in ?? 300) * 1000;
    this.access = { token: tokens.access_token, renewAt: Date.now() + life - Math.min(30_000, life / 2) };
    return tokens.access_token;
  }

  private async keycloakToken(): Promise<string> {
    const fresh = this.keycloak;
    this.keycloak = undefined;
    if (fresh && Date.now() < fresh.expiresAt) return fresh.token;
    const tokens = await this.refresh("keycloak", this.oidc("token"), { client_id: CLIENT_ID });
    if (!tokens) throw new SignInRequired("Not signed in. Run Start M1 Copilot.");
    return tokens.access_token;
  }

  private async login(): Promise<void> {
    const [verifier, state] = [random(), random()];
    const local = vscode.Uri.parse(`${vscode.env.uriScheme}://Meridai.m1-copilot-client/auth-callback`);
    const redirect_uri = (await vscode.env.asExternalUri(local)).toString(true);
    const query = new URLSearchParams({
      client_id: CLIENT_ID, response_type: "code", scope: this.config.scopes, redirect_uri, state,
      code_challenge: createHash("sha256").update(verifier).digest("base64url"),
      code_challenge_method: "S256",
    });
    const answer = await new Promise<URLSearchParams>((resolve) => {
      const cancel = () => finish(new URLSearchParams());
      const timer = setTimeout(cancel, 300_000);
      const finish = (result: URLSearchParams) => {
        clearTimeout(timer);
        this.signal.removeEventListener("abort", cancel);
        if (this.pending?.state === state) this.pending = undefined;
        resolve(result);
      };
      this.pending = { state, finish };
      this.signal.addEventListener("abort", cancel);
      vscode.env.openExternal(vscode.Uri.parse(`${this.oidc("auth")}?${query}`)).then((ok) => ok || cancel(), cancel);
    });
    const code = answer.get("code");
    const tokens = code && (await this.grant("keycloak", this.oidc("token"), {
      grant_type: "authorization_code", client_id: CLIENT_ID, code, redirect_uri, code_verifier: verifier,
    }));
    if (!tokens) throw new Error("Sign-in was not completed.");
    this.keycloak = { token: tokens.access_token, expiresAt: Date.now() + (tokens.expires_in ?? 60) * 1000 };
  }

  private async refresh(slot: string, url: string, extra: Record<string, string>) {
    const key = `${this.config.name}.refresh.${slot}`;
    const refresh_token = await this.secrets.get(key);
    if (!refresh_token) return undefined;
    const tokens = await this.grant(slot, url, { grant_type: "refresh_token", refresh_token, ...extra });
    if (!tokens) await this.secrets.delete(key);
    return tokens;
  }

  /** Undefined when the grant is refused; throws when the server is merely unavailable. */
  private async grant(slot: string, url: string, form: Record<string, string>): Promise<Tokens | undefined> {
    const signal = AbortSignal.any([this.signal, AbortSignal.timeout(30_000)]);
    const response = await fetch(url, { method: "POST", body: new URLSearchParams(form), redirect: "error", signal });
    if (!response.ok) {
      await response.body?.cancel();
      if ([400, 401, 403].includes(response.status)) return undefined;
      throw new Error(`Token request failed (${response.status}).`);
    }
    const tokens = (await response.json()) as Tokens;
    if (typeof tokens.access_token !== "string") throw new Error("Malformed token response.");
    this.signal.throwIfAborted();
    if (tokens.refresh_token) await this.secrets.store(`${this.config.name}.refresh.${slot}`, tokens.refresh_token);
    return tokens;
  }

  private oidc(endpoint: string): string {
    return `${this.config.issuer}/protocol/openid-connect/${endpoint}`;
  }
}
