// Leads fixed URLs to the runner's peers, trusts the runner's CA, and refuses every other dial.
"use strict";
const dgram = require("node:dgram");
const dns = require("node:dns");
const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const tls = require("node:tls");
const { urlToHttpOptions } = require("node:url");
const { Refused, currentInstance } = require("./kit.js");

const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|::1)$/i;
const NAMED_PORT = /(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])(?::|%3A)(\d{1,5})/gi;
const OVERLAP = 32; // Characters, for an address that is cut in two.

// A peer is a loopback port or a local socket that the runner has named: in an op, or through
// another peer. So a client that wrongly follows a redirect is still seen to.
const peers = new Set();
const authorities = new Set();
const networks = new WeakMap();

function network(instance = currentInstance() ?? globalThis) {
  if (!networks.has(instance)) networks.set(instance, { routes: [], requests: 0 });
  return networks.get(instance);
}

function learnPorts(text) {
  for (const [, port] of text.matchAll(NAMED_PORT)) peers.add(Number(port));
}

function learnPeers(value, name) {
  if (typeof value === "string") {
    learnPorts(value);
    if (name === "ca_pem") authorities.add(value);
    if (/path|socket|pipe/.test(name)) peers.add(value);
  } else if (name === "port") {
    peers.add(value);
  } else if (value && typeof value === "object" && !Buffer.isBuffer(value)) {
    for (const [key, member] of Object.entries(value)) learnPeers(member, key);
  }
}

function route(urls) {
  const bare = (url) => new URL(url).href.replace(/\/$/, "");
  const secure = (url) => /^(https|wss):/i.test(url);
  // Code with a fixed secure URL cannot be set to a plain one, and must not be made to look so.
  if (Object.entries(urls).some(([fixed, peer]) => secure(fixed) && !secure(peer))) throw new Refused();
  const routes = network().routes;
  routes.push(...Object.entries(urls).map((pair) => pair.map(bare)));
  routes.sort(([one], [other]) => other.length - one.length);
}

function replacePrefix(url, pairs) {
  const below = ([prefix]) => url.startsWith(prefix) && /^([/?#]|$)/.test(url.slice(prefix.length));
  const pair = pairs.find(below);
  return pair ? pair[1] + url.slice(pair[0].length) : url;
}

function toPeer(url) {
  const [, socket, rest] = /^(ws)?(.*)$/s.exec(URL.canParse(url) ? new URL(url).href : url);
  const sameScheme = (pair) => pair.map((each) => each.replace(/^ws/, "http"));
  const routed = replacePrefix(socket ? `http${rest}` : rest, network().routes.map(sameScheme));
  return socket ? routed.replace(/^http/, "ws") : routed;
}

const fromPeer = (url) => replacePrefix(url, network().routes.map(([fixed, peer]) => [peer, fixed]));

const realFetch = fetch;
globalThis.fetch = async (input, init) => {
  network().requests++;
  if (!(input instanceof Request)) return realFetch(toPeer(String(input)), init);
  return realFetch(new Request(toPeer(input.url), input), init);
};

if (globalThis.WebSocket) {
  globalThis.WebSocket = new Proxy(WebSocket, {
    construct: (target, [url, ...rest], kind) => Reflect.construct(target, [toPeer(String(url)), ...rest], kind),
  });
}

for (const [module, scheme] of [[http, "http:"], [https, "https:"]]) {
  const realRequest = module.request;
  module.request = (...args) => {
    network().requests++;
    const given = typeof args[0] === "string" || args[0] instanceof URL;
    const [first, second] = given ? [urlToHttpOptions(new URL(args[0])), args[1]] : [args[0]];
    const options = { ...first, ...(typeof second === "object" && second) };
    const { hostname, host, port, path = "/" } = options;
    const url = `${scheme}//${hostname ?? host}${port ? `:${port}` : ""}${path}`;
    if (!URL.canParse(url) || toPeer(url) === new URL(url).href) return realRequest(...args);
    const peer = urlToHttpOptions(new URL(toPeer(url)));
    const moved = { host: peer.hostname, hostname: peer.hostname, port: peer.port, path: peer.path };
    return realRequest({ ...options, ...moved }, args.find((each) => typeof each === "function"));
  };
  module.get = (...args) => module.request(...args).end();
}

const realContext = tls.createSecureContext;
tls.createSecureContext = (options) =>
  realContext(authorities.size && !options?.ca ? { ...options, ca: [...authorities] } : options);

function refusal(what, code) {
  console.error(`wiregate kit: refused ${what}, which is none of the runner's peers`);
  return Object.assign(new Error(`${code} ${what}`), { code });
}

const realConnect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const [options, connected] = Array.isArray(args[0]) ? args[0] : net._normalizeArgs(args);
  const [host, port] = [options.host || "localhost", Number(options.port)];
  if (!options.path) network().onDial?.({ host, port });
  if (!(options.path ? peers.has(options.path) : LOOPBACK.test(host) && peers.has(port))) {
    this.connecting = true; // So that a write waits for the error.
    const error = refusal(options.path ?? `${host}:${port}`, "ECONNREFUSED");
    setImmediate(() => this.destroy(error));
    return this;
  }
  let tail = "";
  const push = this.push;
  this.push = (chunk, encoding) => {
    if (chunk) learnPorts((tail = tail.slice(-OVERLAP) + chunk.toString("latin1")));
    return push.call(this, chunk, encoding);
  };
  // A resolver of the caller's own could lead `localhost` anywhere.
  return realConnect.call(this, { ...options, lookup: dns.lookup }, connected ?? undefined);
};

const realLookup = dns.lookup;
const realPromisedLookup = dns.promises.lookup;

function check(host) {
  if (net.isIP(host)) return;
  network().onLookup?.(host);
  if (!LOOPBACK.test(host)) throw refusal(`a lookup of ${host}`, "ENOTFOUND");
}

dns.promises.lookup = async (host, options) => (check(host), realPromisedLookup(host, options));
dns.lookup = (host, ...rest) => {
  try {
    check(host);
  } catch (error) {
    return process.nextTick(rest.at(-1), error);
  }
  return realLookup(host, ...rest);
};

for (const owner of [dns, dns.Resolver.prototype, dns.promises, dns.promises.Resolver.prototype]) {
  for (const name of Object.keys(dns).filter((each) => /^(resolve|reverse|lookupS)/.test(each))) {
    owner[name] = (host, ...rest) => {
      network().onLookup?.(host);
      const [error, done] = [refusal(`a lookup of ${host}`, "ENOTFOUND"), rest.at(-1)];
      return typeof done === "function" ? process.nextTick(done, error) : Promise.reject(error);
    };
  }
}

dgram.Socket.prototype.send = () => {
  throw refusal("a datagram", "ENETUNREACH");
};

module.exports = {
  fromPeer,
  learnPeers,
  onDial: (listener) => void (network().onDial = listener),
  onLookup: (listener) => void (network().onLookup = listener),
  requestsMade: () => network().requests,
  route,
  toPeer,
};
