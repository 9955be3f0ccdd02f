// openid-client takes no clock and no CA. The ambient kit supplies both.
import { serve } from "../../../conformance/kits/typescript/ambient/index.js";
import * as client from "openid-client";

class Device {
  constructor(instance) {
    this.instance = instance;
  }

  open({ issuer, device_authorization_endpoint, token_endpoint, client_id, scope }) {
    const server = { issuer, device_authorization_endpoint, token_endpoint };
    this.config = new client.Configuration(server, client_id, undefined, client.None());
    this.scope = scope;
  }

  async authorize() {
    const codes = await client.initiateDeviceAuthorization(this.config, { scope: this.scope });
    this.instance.emit("prompt", { user_code: codes.user_code, verification_uri: codes.verification_uri });
    const { access_token } = await client.pollDeviceAuthorizationGrant(this.config, codes);
    return { access_token };
  }
}

serve({ name: "openid-client", version: "", roles: { "device-flow-client": Device }, refusals: [Error] });
