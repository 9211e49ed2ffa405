// Lets `require` and `import` find the npm packages that Helse installed. Those that were asked for by name come
// before the project's own; a package's own imports are left alone.
"use strict";
const Module = require("node:module");
const path = require("node:path");

const folder = process.env.HELSE_NODE_PACKAGES;
const named = Object.keys(require(path.join(folder, "package.json")).dependencies ?? {});

const resolve = Module._resolveFilename;
Module._resolveFilename = function (request, parent, isMain, options) {
  const isNamed = named.some((name) => request === name || request.startsWith(`${name}/`));
  const isOurs = isNamed && !options?.paths && !parent?.filename?.includes("/node_modules/");
  return resolve.call(this, request, parent, isMain, isOurs ? { ...options, paths: [folder] } : options);
};

// Node also preloads this file in the thread that runs the hooks.
if (require("node:worker_threads").isMainThread && Module.register) {
  const { pathToFileURL } = require("node:url");
  const data = { named, parentURL: pathToFileURL(path.join(folder, "package.json")).href };
  Module.register(pathToFileURL(path.join(__dirname, "helse_packages.mjs")), { data });
}
