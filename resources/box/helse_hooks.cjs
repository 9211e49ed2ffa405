// Node has two ways to hook `import`. The older runs hooks in a thread, where `next` returns a promise, and warns from
// Node 26 on (DEP0205). The newer calls them directly, and for `require` too. These helpers let one hook serve both.
"use strict";
const Module = require("node:module");

// `url` is a module that exports the same hooks.
exports.install = function (hooks, url) {
  if (parseInt(process.versions.node) < 25) return Module.register?.(url);
  const forImport = (hook) => (subject, context, next) =>
    [...(context.conditions ?? [])].includes("import") ? hook(subject, context, next) : next(subject, context);
  Module.registerHooks(Object.fromEntries(Object.entries(hooks).map(([name, hook]) => [name, forImport(hook)])));
};

// What `then` makes of the first try that works. If none does, the first one's error is thrown.
exports.attempt = function attempt([first, ...rest], then = (found) => found, mayGoOn = () => true, failure) {
  const goOn = (error) => {
    if (!rest.length || !mayGoOn(error)) throw failure ?? error;
    return attempt(rest, then, mayGoOn, failure ?? error);
  };
  let found;
  try {
    found = first();
  } catch (error) {
    return goOn(error);
  }
  return found.then ? found.then(then, goOn) : then(found);
};
