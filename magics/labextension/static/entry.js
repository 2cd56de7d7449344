// JupyterLab 4 and Notebook 7 load a prebuilt extension as a module-federation container: an object with `init` and
// `get`. This is written as that object, over plain ES modules, so the source is the built extension.
(() => {
  const here = document.currentScript.src;
  let shared;

  // One of the packages that the application shares with its extensions.
  async function load(name) {
    const offers = Object.values(shared[name]);
    return (await (offers.find((offer) => offer.loaded) ?? offers[0]).get())();
  }

  async function plugin(file) {
    return (await import(new URL(file, here))).default(load);
  }

  (globalThis._JUPYTERLAB ??= {}).nbgpu = {
    init(scope) {
      shared = scope;
    },
    async get() {
      const plugins = await Promise.all(["highlight.js", "indent.js", "panel.js", "ports.js"].map(plugin));
      return () => ({ __esModule: true, default: plugins });
    },
  };
})();
