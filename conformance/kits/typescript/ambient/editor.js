// Loads a bundled VS Code extension for one case, and acts as its user.
"use strict";
const { AsyncLocalStorage } = require("node:async_hooks");
const { readFileSync } = require("node:fs");
const { createRequire } = require("node:module");
const { dirname, join, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const { compileFunction } = require("node:vm");
const { Refused, Unsupported, idle } = require("./kit.js");
const { fromPeer, requestsMade, toPeer } = require("./network.js");
const { EventEmitter, Uri, extensionContext, vscodeModule } = require("./vscode.js");

const MODULE_NAMES = ["exports", "require", "module", "__filename", "__dirname"];
const compiled = new Map();
const runningCommand = new AsyncLocalStorage();

/** Each load has module state of its own. */
function load(file, vscode) {
  if (!compiled.has(file)) {
    compiled.set(file, compileFunction(readFileSync(file, "utf8"), MODULE_NAMES, { filename: file }));
  }
  const [module, realRequire] = [{ exports: {} }, createRequire(file)];
  const require = Object.assign((name) => (name === "vscode" ? vscode : realRequire(name)), realRequire);
  compiled.get(file).call(module.exports, module.exports, require, module, file, dirname(file));
  return module.exports;
}

function defaultSettings(manifest) {
  const groups = [manifest.contributes?.configuration ?? []].flat();
  const declared = groups.flatMap((group) => Object.entries(group.properties ?? {}));
  return Object.fromEntries(declared.map(([name, setting]) => [name, setting.default]));
}

function logAndGoOn(error) {
  console.error(`Unhandled exception in the extension: ${error?.stack ?? error}`);
}

class Editor {
  shown = [];
  commands = new Map();
  uris = new EventEmitter();
  settingsChanged = new EventEmitter();
  #browser = new EventEmitter();
  #context;
  #extension;
  #browsing;
  #signIns = 0;

  static async start(location, options = {}) {
    const folder = resolve(location instanceof URL ? fileURLToPath(location) : location);
    const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8").trimStart());
    const given = Object.entries(options.settings ?? {}).filter(([, value]) => value !== undefined);
    const editor = new Editor();
    editor.settings = { ...defaultSettings(manifest), ...Object.fromEntries(given) };
    editor.storage = { ...options.storage };
    // VS Code outlives a promise that an extension leaves rejected.
    process.off("unhandledRejection", logAndGoOn).on("unhandledRejection", logAndGoOn);
    editor.#context = extensionContext(editor.storage, folder, manifest);
    editor.#extension = load(require.resolve(join(folder, manifest.main)), vscodeModule(editor, options));
    await editor.#extension.activate(editor.#context);
    return editor;
  }

  noteError() {
    runningCommand.getStore()?.fail();
  }

  /** Only `browse` has a user who goes on in the browser. */
  openBrowser(url) {
    const command = runningCommand.getStore();
    this.#browser.fire(toPeer(url));
    if (this.#signIns === 0) command?.fail();
    return this.#signIns > 0;
  }

  run(command, ...args) {
    return new Promise((done, failed) => {
      if (!this.commands.has(command)) throw new Error(`the extension has no command ${command}`);
      const fail = () => failed(new Refused());
      const work = async () => this.commands.get(command)(...args);
      runningCommand.run({ fail }, work).then(done, (error) => {
        if (error instanceof Unsupported || error instanceof ReferenceError) return failed(error);
        this.shown.push(String(error));
        fail();
      });
    });
  }

  browse(command, ...args) {
    return new Promise((opened, failed) => {
      const [listening, requests] = [this.#browser.event(opened), requestsMade()];
      const unopened = () => failed(new Refused());
      // It may join a sign-in or a renewal that is under way, and so neither end nor open a browser.
      if (this.#browsing) idle().then(() => requestsMade() === requests && unopened());
      this.#signIns++;
      this.#browsing = this.run(command, ...args);
      this.#browsing.then(unopened, failed).finally(() => (this.#signIns--, listening.dispose()));
    });
  }

  async openUri(text) {
    const requests = requestsMade();
    // The peer names itself, where the real server would give the name that the extension knows.
    const issuer = (_all, name, value) => name + encodeURIComponent(fromPeer(decodeURIComponent(value)));
    this.uris.fire(Uri.parse(text.replace(/([?&]iss=)([^&#]*)/, issuer)));
    await idle();
    if (requestsMade() === requests) throw new Refused();
    await this.#browsing;
  }

  configure(settings) {
    Object.assign(this.settings, settings);
    const affects = (section) => Object.keys(settings).some((name) => `${name}.`.startsWith(`${section}.`));
    this.settingsChanged.fire({ affectsConfiguration: affects });
  }

  async close() {
    await this.#extension.deactivate?.();
    for (const subscription of this.#context.subscriptions) subscription.dispose();
  }
}

module.exports = { Editor };
