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

// `import` pays no heed to NODE_PATH.
const url = require("node:url").pathToFileURL;
const { attempt, install } = require("./helse_hooks.cjs");

exports.resolve = function (specifier, context, next) {
  const isNamed = named.some((name) => specifier === name || specifier.startsWith(`${name}/`));
  const asker = context.parentURL;
  const usual = () => next(specifier, { ...context, parentURL: asker });
  const amongInstalled = () => next(specifier, { ...context, parentURL: url(path.join(folder, "package.json")).href });
  if (isNamed && !asker?.includes("/node_modules/")) return amongInstalled();
  const isBare = /^[@\w][^:]*$/.test(specifier);
  return attempt([usual, amongInstalled], undefined, (error) => isBare && error.code === "ERR_MODULE_NOT_FOUND");
};

// An older Node also loads this file in the thread that runs the hooks.
if (require("node:worker_threads").isMainThread) install({ resolve: exports.resolve }, url(__filename));
