import type { AdapterOptions } from "./kit.js";

export { Refused, Unsupported } from "./kit.js";
export type { Instance, Op, Params, Result, Role } from "./kit.js";

/** Answers the runner. Whatever an op of a role starts has that instance's time and jitter. */
export function serve(options: Omit<AdapterOptions, "beforeOp">): void;

/** Leads this instance's requests for each fixed URL, and for all below it, to a peer's URL.
 * It is Refused if that would take TLS away. */
export function route(peers: Record<string, string>): void;

/** Tells of each connection that this instance tries, also of one that is refused. */
export function onDial(listener: (dial: { host: string; port: number }) => void): void;

/** Tells of each name that this instance looks up. Only `localhost` has an answer. */
export function onLookup(listener: (host: string) => void): void;

/** Tells of each process that this instance starts. Nothing runs. */
export function onSpawn(listener: (process: Spawned) => void): void;

export interface Spawned {
  /** What a shell was given, or else the words of `argv` with spaces between them. */
  command: string;
  argv: string[];
  cwd?: string;
  /** Gives some output, while the process goes on. */
  write(output: { stdout?: Buffer; stderr?: Buffer }): void;
  /** Gives the output in pieces, taking stdout and stderr in turn, and ends the process. */
  finish(ending?: { exit_code?: number; stdout?: Buffer; stderr?: Buffer; chunk_bytes?: number }): Promise<void>;
}

export interface EditorOptions {
  /** By their full names. The manifest's defaults lie under them. */
  settings?: Record<string, unknown>;
  /** What `storage` held before a restart. */
  storage?: Record<string, string>;
  uriScheme?: string;
  /** Picks the button or the text with which the user answers. By default each is dismissed. */
  answer?: (prompt: string, choices: unknown[]) => unknown;
  /** Further members of the `vscode` module, by namespace. */
  api?: Record<string, unknown>;
}

/** VS Code, as far as an extension's sign-in, storage and commands need it. */
export class Editor {
  /** Loads a fresh copy of the bundle that the folder's package.json names, and activates it. */
  static start(folder: string | URL, options?: EditorOptions): Promise<Editor>;
  /** Secrets and state, under `secret:`, `workspace:` and `global:` with the extension's key. */
  readonly storage: Record<string, string>;
  /** Every message and every line of an output channel. */
  readonly shown: string[];
  /** Runs a command. It is Refused if it throws, or shows an error or opens a browser first. */
  run(command: string, ...args: unknown[]): Promise<any>;
  /** Starts a command, and returns the URL that it opens in the browser. Refused if it opens none. */
  browse(command: string, ...args: unknown[]): Promise<string>;
  /** Opens the editor with a URI, and waits for the command of `browse`. Refused if ignored. */
  openUri(uri: string): Promise<void>;
  /** Changes settings, and tells the extension. */
  configure(settings: Record<string, unknown>): void;
  /** Deactivates the extension. */
  close(): Promise<void>;
}
