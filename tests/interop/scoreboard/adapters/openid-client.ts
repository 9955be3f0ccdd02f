import * as client from "openid-client";
import { Agent, fetch } from "undici";
import { type Instance, type Params, serve } from "../../../../conformance/kits/typescript/wiregate-kit.ts";

class Device {
  constructor(readonly instance: Instance) {}

  open({ issuer, device_authorization_endpoint, token_endpoint, client_id, scope, ca_pem }: Params) {
    const server = { issuer, device_authorization_endpoint, token_endpoint };
    const dispatcher = new Agent({ connect: { ca: ca_pem } });
    this.config = new client.Configuration(server, client_id, undefined, client.None());
    this.config[client.customFetch] = (url, options) => fetch(url, { ...options, dispatcher });
    this.scope = scope;
  }

  async authorize() {
    const codes = await client.initiateDeviceAuthorization(this.config, { scope: this.scope });
    const { user_code, verification_uri } = codes;
    this.instance.emit("prompt", { user_code, verification_uri });
    const { access_token } = await client.pollDeviceAuthorizationGrant(this.config, codes);
    return { access_token };
  }
}

const roles = { "device-flow-client": Device };
serve({ name: "openid-client", version: "", roles, refusals: [Error], virtualClock: false });
