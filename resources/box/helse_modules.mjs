// Loads a script that is a module as one, whatever its name and package.json say, and TypeScript through esbuild.
// Node imports this twice: first to register it, and then, with a query, as the hooks themselves.
import { readFileSync } from "node:fs";
import Module from "node:module";
import { fileURLToPath } from "node:url";

if (!import.meta.url.includes("?")) Module.register(`${import.meta.url}?hooks`);

export async function resolve(specifier, context, next) {
  const fromTypeScript = /\.[cm]?tsx?$/.test(context.parentURL ?? "") && specifier.startsWith(".");
  const guesses = fromTypeScript ? [specifier.replace(/js$/, "ts"), `${specifier}.ts`, `${specifier}/index.ts`] : [];
  let failure;
  for (const guess of [specifier, ...guesses]) {
    try {
      const found = await next(guess, context);
      return context.parentURL ? found : { ...found, format: "module" };
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure;
}

export async function load(url, context, next) {
  if (url.startsWith("file:") && /\.m?tsx?$/.test(url)) {
    const { translate } = Module.createRequire(import.meta.url)("./helse_typescript.cjs");
    return { format: "module", source: translate(fileURLToPath(url), "esm"), shortCircuit: true };
  }
  if (url.startsWith("file:") && context.format === "module") {
    return { format: "module", source: readFileSync(fileURLToPath(url)), shortCircuit: true };
  }
  return next(url, context);
}
