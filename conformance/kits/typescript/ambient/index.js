// The wiregate kit for Node code that takes no clock, dialer or executor. Copy this folder, and
// load it before that code: `import` and `require` both work. index.d.ts describes what it offers.
"use strict";
const { syncBuiltinESMExports } = require("node:module");
const kit = require("./kit.js");
const { Editor } = require("./editor.js");
const { learnPeers, onDial, onLookup, route } = require("./network.js");
const { onSpawn } = require("./processes.js");
require("./time.js");

syncBuiltinESMExports();

const { Refused, Unsupported } = kit;
const serve = (options) => kit.serve({ ...options, beforeOp: learnPeers });

module.exports = { Editor, Refused, Unsupported, onDial, onLookup, onSpawn, route, serve };
