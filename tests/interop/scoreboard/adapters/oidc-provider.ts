import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { type Params, serve } from "../../../../conformance/kits/typescript/wiregate-kit.ts";

const grant_types = ["urn:ietf:params:oauth:grant-type:device_code"];
const device = { token_endpoint_auth_method: "none", grant_types, response_types: [], redirect_uris: [] };

class Server {
  async open({ client_ids, expires_in }: Params) {
    await once((this.http = createServer().listen(0, "127.0.0.1")), "listening");
    const url = `http://127.0.0.1:${this.http.address().port}`;
    const clients = client_ids.map((client_id) => ({ client_id, ...device }));
    const features = { deviceFlow: { enabled: true } };
    this.provider = new Provider(url, { clients, features, ttl: { DeviceCode: expires_in } });
    this.http.on("request", this.provider.callback());
    return { url };
  }

  async decide({ user_code, approved }: Params) { // What its own pages store.
    const code = await this.provider.DeviceCode.findByUserCode(user_code.replace("-", ""));
    const grant = new this.provider.Grant({ accountId: "alice", clientId: code.clientId });
    const answer = approved ? { accountId: "alice", grantId: await grant.save() } : { error: "access_denied" };
    await Object.assign(code, answer).save();
  }

  close() { this.http.close(); }
}

serve({ name: "oidc-provider", version: "", roles: { "device-flow-server": Server }, virtualClock: false });
