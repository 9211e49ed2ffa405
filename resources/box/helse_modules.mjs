// Loads a script that is a module as one, whatever its name and package.json say, and TypeScript through esbuild.
import { readFileSync } from "node:fs";
import Module from "node:module";
import { fileURLToPath } from "node:url";

const require = Module.createRequire(import.meta.url);
const { attempt, install } = require("./helse_hooks.cjs");

// An older Node imports this twice: first to register it, and then, with a query, as the hooks themselves.
if (!import.meta.url.includes("?")) install({ resolve, load }, `${import.meta.url}?hooks`);

export function resolve(specifier, context, next) {
  const fromTypeScript = /\.[cm]?tsx?$/.test(context.parentURL ?? "") && specifier.startsWith(".");
  const guesses = fromTypeScript ? [specifier.replace(/js$/, "ts"), `${specifier}.ts`, `${specifier}/index.ts`] : [];
  const tries = [specifier, ...guesses].map((guess) => () => next(guess, context));
  return attempt(tries, (found) => (context.parentURL ? found : { ...found, format: "module" }));
}

export function load(url, context, next) {
  if (url.startsWith("file:") && /\.m?tsx?$/.test(url)) {
    const { translate } = require("./helse_typescript.cjs");
    return { format: "module", source: translate(fileURLToPath(url), "esm"), shortCircuit: true };
  }
  if (url.startsWith("file:") && context.format === "module") {
    return { format: "module", source: readFileSync(fileURLToPath(url)), shortCircuit: true };
  }
  return next(url, context);
}
