// The half of helse_packages.cjs that serves `import`, which pays no heed to NODE_PATH.
let installed;

export function initialize(data) {
  installed = data;
}

export async function resolve(specifier, context, next) {
  const asker = context.parentURL;
  const isNamed = installed.named.some((name) => specifier === name || specifier.startsWith(`${name}/`));
  const amongInstalled = () => next(specifier, { ...context, parentURL: installed.parentURL });
  if (isNamed && !asker?.includes("/node_modules/")) return amongInstalled();
  try {
    return await next(specifier, context);
  } catch (error) {
    if (error.code !== "ERR_MODULE_NOT_FOUND" || !/^[@\w][^:]*$/.test(specifier)) throw error;
    return amongInstalled().catch(() => Promise.reject(error));
  }
}
