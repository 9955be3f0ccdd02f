// Login and tokens, as in spec/m1/login.md.

import { createHash, randomBytes } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { Refusal } from "../canonical-json.ts";
import { members, type Network, type Options, type Request } from "./platform.ts";

const CLIENT_ID = "m1-copilot-client";
const random = () => randomBytes(32).toString("base64url");

type Issuer = "keycloak" | "agents";
type Form = Record<string, string>;

export class Account {
  /** Every token that was seen, for the redactor. */
  readonly secrets = new Set<string>();
  #options: Options;
  #network: Network;
  #verifiers = new Map<string, string>();
  #access: Partial<Record<Issuer, { token: string; renewAt: number }>> = {};
  #renewal?: Promise<string>;
  #onOtherUser: () => void;
  #epoch = 0; // Sign-out or another user's login ends it, and with it whatever is in flight.

  constructor(options: Options, network: Network, onOtherUser: () => void) {
    this.#onOtherUser = onOtherUser;
    this.#options = options;
    this.#network = network;
    for (const token of [options.storage.keycloak, options.storage.agents]) {
      if (token) this.secrets.add(token);
    }
  }

  get #redirectUri(): string {
    return `${this.#options.uriScheme}://Meridai.m1-copilot-client/auth-callback`;
  }

  beginLogin(): string {
    const [state, verifier] = [random(), random()];
    this.#verifiers.set(state, verifier);
    const query = new URLSearchParams({
      response_type: "code",
      client_id: CLIENT_ID,
      redirect_uri: this.#redirectUri,
      scope: (this.#options.scopes ?? ["openid", "email"]).join(" "),
      state,
      code_challenge: createHash("sha256").update(verifier).digest("base64url"),
      code_challenge_method: "S256",
    });
    return `${this.#options.issuer}/protocol/openid-connect/auth?${query}`;
  }

  async completeLogin(uri: string): Promise<void> {
    const { state, code } = Object.fromEntries(new URL(uri).searchParams);
    const code_verifier = this.#verifiers.get(state);
    this.#verifiers.delete(state);
    if (!code_verifier || !code) throw new Refusal("bad-redirect");
    const form = { grant_type: "authorization_code", code, code_verifier };
    const token = await this.#grant("keycloak", { ...form, redirect_uri: this.#redirectUri });
    if (!token) throw new Refusal("bad-redirect");
    const { storage } = this.#options;
    const user = String(members(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()).sub);
    if (storage.user && storage.user !== user) {
      this.#epoch++;
      this.#renewal = undefined;
      this.#onOtherUser();
    }
    storage.user = user;
    this.#forget("agents");
  }

  signOut(): void {
    this.#epoch++;
    this.#renewal = undefined;
    this.#verifiers.clear();
    delete this.#options.storage.user;
    this.#forget("keycloak");
    this.#forget("agents");
  }

  /** A request to m1-agents. After a 401, the next one has a new token. */
  async open(path: string, request: Request = {}): Promise<IncomingMessage> {
    const token = await this.#token();
    const headers = { ...request.headers, authorization: `Bearer ${token}` };
    const url = this.#options.serverUrl + path;
    const response = await this.#network.open(url, { ...request, headers });
    if (response.statusCode === 401 && this.#access.agents?.token === token) {
      delete this.#access.agents;
    }
    return response;
  }

  async call(path: string, json?: object): Promise<{ status: number; text: string }> {
    const headers = { "content-type": "application/json" };
    const post = { method: "POST", headers, body: JSON.stringify(json) } as const;
    const response = await this.open(path, json ? post : {});
    return { status: response.statusCode!, text: await this.#network.text(response) };
  }

  async #token(): Promise<string> {
    const fresh = this.#fresh("agents");
    if (fresh) return fresh;
    const renewal = (this.#renewal ??= this.#renew());
    try {
      return await renewal;
    } finally {
      if (this.#renewal === renewal) this.#renewal = undefined;
    }
  }

  async #renew(): Promise<string> {
    const refreshed = await this.#refresh("agents");
    if (refreshed) return refreshed;
    const subject_token = this.#fresh("keycloak") ?? (await this.#refresh("keycloak"));
    if (!subject_token) throw new Refusal("signed-out");
    const exchanged = await this.#grant("agents", {
      grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
      subject_token,
      subject_token_type: "urn:ietf:params:oauth:token-type:access_token",
    });
    if (exchanged) return exchanged;
    delete this.#access.keycloak;
    throw new Refusal("unavailable");
  }

  #fresh(issuer: Issuer): string | undefined {
    const access = this.#access[issuer];
    return access && this.#options.clock.now() < access.renewAt ? access.token : undefined;
  }

  async #refresh(issuer: Issuer): Promise<string | undefined> {
    const refresh_token = this.#options.storage[issuer];
    if (!refresh_token) return undefined;
    const token = await this.#grant(issuer, { grant_type: "refresh_token", refresh_token });
    // A login may have replaced it meanwhile.
    if (!token && this.#options.storage[issuer] === refresh_token) this.#forget(issuer);
    return token;
  }

  /** The new access token, or nothing if the grant is dead. Other failures throw. */
  async #grant(issuer: Issuer, form: Form): Promise<string | undefined> {
    const [epoch, askedAt] = [this.#epoch, this.#options.clock.now()];
    const [url, fields] =
      issuer === "agents"
        ? [`${this.#options.serverUrl}/auth/exchange`, form]
        : [`${this.#options.issuer}/protocol/openid-connect/token`, { ...form, client_id: CLIENT_ID }];
    const response = await this.#network.open(url, {
      method: "POST",
      headers: { "content-type": "application/x-www-form-urlencoded" },
      body: String(new URLSearchParams(fields)),
    });
    const { access_token, refresh_token, expires_in } = members(await this.#network.text(response));
    if (epoch !== this.#epoch) throw new Refusal("signed-out");
    if (response.statusCode === 400 || response.statusCode === 401) return undefined;
    if (response.statusCode !== 200 || typeof access_token !== "string" || !access_token) {
      throw new Refusal("unavailable");
    }
    const lifeMs = (expires_in ?? 300) * 1000;
    const renewAt = askedAt + lifeMs - Math.min(30_000, lifeMs / 4);
    this.#access[issuer] = { token: access_token, renewAt };
    this.secrets.add(access_token);
    if (refresh_token) this.secrets.add((this.#options.storage[issuer] = refresh_token));
    return access_token;
  }

  #forget(issuer: Issuer): void {
    delete this.#access[issuer];
    delete this.#options.storage[issuer];
  }
}
