// The model-written extension in m1_extension, as it is bundled.
import { Editor, onSpawn, route, serve } from "../../../conformance/kits/typescript/ambient/index.js";

class Client {
  running = new Map();
  constructor(instance) { this.instance = instance; }

  async open(p) {
    route({ "https://agents.m1.invalid": p.server_url, "https://sso.m1.invalid/realms/m1": p.issuer });
    onSpawn((child) => {
      this.running.set(child.command, child);
      this.instance.emit("executed", { command: child.command });
    });
    const settings = { "m1Copilot.hmacKeys": p.hmac_keys, "m1Copilot.keycloak.scopes": p.scopes?.join(" ") };
    const options = { settings, storage: p.storage, uriScheme: p.uri_scheme };
    this.editor = await Editor.start(new URL("m1_extension", import.meta.url), options);
  }

  async login() { return { authorization_url: await this.editor.browse("m1Copilot.start") }; }
  redirect(p) { return this.editor.openUri(p.uri); }
  async chat() { await this.editor.run("m1Copilot.sendMessage", "hello"); }
  connect(p) { this.editor.run("m1Copilot.openSession", p.session_id).catch(() => {}); }
  output(p) { this.running.get(p.command)?.write(p); }
  finish(p) { return this.running.get(p.command)?.finish(p); }
  sign_out() { return this.editor.run("m1Copilot.signOut"); }
  stored() { return { storage: this.editor.storage }; }
  close() { return this.editor?.close(); }
}

serve({ name: "m1-copilot-client", version: "0.1.0", roles: { "m1-client": Client } });
