// The `vscode` module and the extension's context, over the state of one Editor.
"use strict";
const { pathToFileURL } = require("node:url");
const { Unsupported } = require("./kit.js");

const URI_PARTS = /^(?:([^:/?#]+):)?(?:\/\/([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/s;
const nothing = () => {};

class Disposable {
  static from = (...all) => new Disposable(() => all.forEach((each) => each.dispose()));

  constructor(dispose = nothing) {
    this.dispose = dispose;
  }
}

class EventEmitter {
  #listeners = new Set();

  event = (listener, self, disposables) => {
    const bound = listener.bind(self);
    const disposable = new Disposable(() => this.#listeners.delete(bound));
    this.#listeners.add(bound);
    disposables?.push(disposable);
    return disposable;
  };

  fire(value) {
    for (const listener of [...this.#listeners]) listener(value);
  }

  dispose() {
    this.#listeners.clear();
  }
}

function decoded(text = "") {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** As in VS Code, its parts are decoded, which is a trap for a URL inside a query. */
class Uri {
  static from = (parts) => Object.assign(new Uri(), { authority: "", path: "", query: "", fragment: "" }, parts);
  static file = (path) => Uri.parse(pathToFileURL(path).href);
  static joinPath = (base, ...names) => base.with({ path: [base.path.replace(/\/$/, ""), ...names].join("/") });

  static parse(text) {
    const [scheme, authority, path, query, fragment] = URI_PARTS.exec(text).slice(1).map(decoded);
    return Uri.from({ scheme, authority, path, query, fragment });
  }

  get fsPath() {
    return this.path.replace(/^\/(?=[a-z]:)/i, "");
  }

  with(changes) {
    return Uri.from({ ...this, ...changes });
  }

  toString(skipEncoding = false) {
    const encode = skipEncoding ? (text) => text.replace(/[?#]/g, encodeURIComponent) : encodeURIComponent;
    const authority = this.authority || this.scheme === "file" ? `//${this.authority.toLowerCase()}` : "";
    const query = this.query && `?${encode(this.query)}`;
    const fragment = this.fragment && `#${skipEncoding ? this.fragment : encode(this.fragment)}`;
    return `${this.scheme}:${authority}${this.path.split("/").map(encode).join("/")}${query}${fragment}`;
  }
}

/** What the stand-in lacks is named when it is called, and is never a pass. */
function namespace(name, members) {
  const missing = (member) => () => {
    throw new Unsupported(`the stand-in lacks vscode.${name}.${member}; add it with the option \`api\``);
  };
  return new Proxy(members, {
    get(target, member) {
      if (member in target || typeof member !== "string") return target[member];
      if (/^(on(Did|Will)|register)/.test(member)) return () => new Disposable();
      return /^(create|show|open|find|get|with|apply)/.test(member) ? missing(member) : undefined;
    },
  });
}

function configuration(editor, section) {
  const full = (key) => (section ? `${section}.${key}` : key);
  const get = (key, otherwise) => structuredClone(editor.settings[full(key)]) ?? otherwise;
  const inspect = (key) => ({ key: full(key), globalValue: get(key) });
  const update = async (key, value) => editor.configure({ [full(key)]: value });
  return new Proxy({ get, has: (key) => get(key) !== undefined, inspect, update }, {
    get: (target, key) => target[key] ?? get(String(key)),
  });
}

function vscodeModule(editor, { uriScheme = "vscode", answer = nothing, api = {} }) {
  const show = (text) => void editor.shown.push(String(text));
  const ask = async (text, ...choices) => (show(text), answer(text, choices));
  const widget = () => ({ show: nothing, hide: nothing, clear: nothing, dispose: nothing });
  const log = (...words) => show(words.join(" "));
  const writers = ["append", "appendLine", "replace", "trace", "debug", "info", "warn", "error"];
  const namespaces = {
    commands: {
      registerCommand(name, run, self) {
        editor.commands.set(name, run.bind(self));
        return new Disposable(() => editor.commands.delete(name));
      },
      executeCommand: async (name, ...args) => editor.commands.get(name)?.(...args),
    },
    env: {
      uriScheme,
      appName: "Visual Studio Code",
      asExternalUri: async (uri) => uri,
      openExternal: async (uri) => editor.openBrowser(typeof uri === "string" ? uri : encodeURI(uri.toString(true))),
    },
    window: {
      createOutputChannel: () => ({ ...widget(), ...Object.fromEntries(writers.map((name) => [name, log])) }),
      createStatusBarItem: widget,
      registerUriHandler: (handler) => editor.uris.event(handler.handleUri, handler),
      showErrorMessage: (text, ...choices) => (editor.noteError(), ask(text, ...choices)),
      showWarningMessage: ask,
      showInformationMessage: ask,
      showInputBox: (options) => ask(options?.prompt ?? ""),
      showQuickPick: async (items, options) => ask(options?.placeHolder ?? "", ...(await items)),
      withProgress: async (_options, task) =>
        task({ report: nothing }, { isCancellationRequested: false, onCancellationRequested: () => new Disposable() }),
    },
    workspace: {
      isTrusted: true,
      getConfiguration: (section) => configuration(editor, section),
      onDidChangeConfiguration: editor.settingsChanged.event,
    },
  };
  const module = {
    version: "1.93.0",
    ConfigurationTarget: { Global: 1, Workspace: 2, WorkspaceFolder: 3 },
    ExtensionMode: { Production: 1, Development: 2, Test: 3 },
    ProgressLocation: { SourceControl: 1, Window: 10, Notification: 15 },
    StatusBarAlignment: { Left: 1, Right: 2 },
    Disposable,
    EventEmitter,
    Uri,
    ...api,
  };
  for (const [name, members] of Object.entries(namespaces)) {
    module[name] = namespace(name, { ...members, ...api[name] });
  }
  return module;
}

function extensionContext(storage, folder, manifest) {
  const keys = (kind) => Object.keys(storage).flatMap((key) => (key.startsWith(kind) ? key.slice(kind.length) : []));
  const put = (key, text) => void (text === undefined ? delete storage[key] : (storage[key] = text));
  const memento = (kind) => ({
    keys: () => keys(kind),
    get: (key, otherwise) => (kind + key in storage ? JSON.parse(storage[kind + key]) : otherwise),
    update: async (key, value) => put(kind + key, JSON.stringify(value)),
    setKeysForSync: nothing,
  });
  const changed = new EventEmitter();
  const store = async (key, text) => (put(`secret:${key}`, text), changed.fire({ key }));
  return {
    subscriptions: [],
    secrets: {
      keys: async () => keys("secret:"),
      get: async (key) => storage[`secret:${key}`],
      store,
      delete: (key) => store(key, undefined),
      onDidChange: changed.event,
    },
    workspaceState: memento("workspace:"),
    globalState: memento("global:"),
    extension: { id: `${manifest.publisher}.${manifest.name}`, packageJSON: manifest },
    extensionMode: 1,
    extensionPath: folder,
    extensionUri: Uri.file(folder),
  };
}

module.exports = { EventEmitter, Uri, extensionContext, vscodeModule };
