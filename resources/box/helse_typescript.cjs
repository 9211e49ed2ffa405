// Lets Node `require` TypeScript, with esbuild doing the translating. Files keep their names and line numbers.
"use strict";
const { spawnSync } = require("node:child_process");
const Module = require("node:module");

function translate(file, format) {
  const options = [`--format=${format}`, `--target=node${process.versions.node}`, "--platform=node"];
  const done = spawnSync("esbuild", [file, ...options, "--sourcemap=inline", "--log-level=error"], {
    cwd: require("node:path").dirname(file), // The source map names the file relative to this.
    encoding: "utf8",
    maxBuffer: Infinity,
    stdio: ["ignore", "pipe", "pipe"],
  });
  if (done.status !== 0) {
    const error = new SyntaxError(done.stderr || String(done.error));
    error.stack = error.message;
    throw error;
  }
  return done.stdout;
}

for (const extension of [".ts", ".cts", ".mts", ".tsx"]) {
  Module._extensions[extension] = (module, file) => module._compile(translate(file, "cjs"), file);
}

// TypeScript names `./util.ts` as `./util.js`.
const resolve = Module._resolveFilename;
Module._resolveFilename = function (request, ...rest) {
  try {
    return resolve.call(this, request, ...rest);
  } catch (error) {
    try {
      return resolve.call(this, request.replace(/^(\..*\.[cm]?)js$/, "$1ts"), ...rest);
    } catch {
      throw error;
    }
  }
};

module.exports = { translate };
