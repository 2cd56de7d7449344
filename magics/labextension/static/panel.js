// Shows the panel as a cell's output and in the side area.

import { Link, MIME } from "./link.js";
import { View } from "./view.js";

const SIDE = "nbgpu-side";
const COMMAND = "nbgpu:show-panel";
const BEFORE_WIDGETS = -100;

// The notebook is saved, and so exported, with the state that is on the screen.
function store(notebook, bundle) {
  for (const { outputs } of notebook.model.cells) {
    for (let number = 0; number < (outputs?.length ?? 0); number++) {
      const output = outputs.get(number);
      if (MIME in output.data && output.data["text/html"] !== bundle["text/html"]) {
        output.setData({ data: { ...output.data, ...bundle } });
      }
    }
  }
}

export default async function (load) {
  const { ILayoutRestorer } = await load("@jupyterlab/application");
  const { ICommandPalette } = await load("@jupyterlab/apputils");
  const { INotebookTracker } = await load("@jupyterlab/notebook");
  const { Widget } = await load("@lumino/widgets");

  class Output extends Widget {
    constructor(link, toSide) {
      super();
      this.view = new View(this.node, toSide);
      this.view.follow(link);
      this.disposed.connect(() => this.view.follow(null));
    }

    async renderModel(model) {
      this.view.saved = model.data[MIME];
      this.view.draw();
    }
  }

  // It follows the current notebook, and leaves its kernel alone while it is out of sight.
  class Side extends Widget {
    constructor(currentLink) {
      super();
      this.id = SIDE;
      this.title.label = "nbgpu";
      this.title.caption = "nbgpu: devices, timing and memory";
      this.view = new View(this.node);
      this.follow = () => this.view.follow(this.isVisible ? currentLink() : null);
    }

    processMessage(message) {
      super.processMessage(message);
      if (/^after-(?:show|hide|attach)$/.test(message.type)) this.follow();
    }
  }

  function activate(app, tracker, restorer, palette) {
    const sheet = { rel: "stylesheet", href: new URL("panel.css", import.meta.url) };
    document.head.append(Object.assign(document.createElement("link"), sheet));

    const links = new WeakMap();
    const side = new Side(() => links.get(tracker.currentWidget) ?? null);
    const toSide = () => app.shell.activateById(SIDE);
    app.shell.add(side, "right", { rank: 900 });
    tracker.currentChanged.connect(side.follow);
    restorer?.add(side, SIDE);
    app.commands.addCommand(COMMAND, { label: "Show the nbgpu Panel", execute: toSide });
    palette?.addItem({ command: COMMAND, category: "nbgpu" });

    app.docRegistry.addWidgetExtension("Notebook", {
      createNew(notebook, context) {
        const link = new Link(context.sessionContext);
        links.set(notebook, link);
        // Not being safe, it gives way to the sanitised HTML in an untrusted notebook.
        const factory = { safe: false, mimeTypes: [MIME], createRenderer: () => new Output(link, toSide) };
        notebook.content.rendermime.addFactory(factory, BEFORE_WIDGETS);
        context.saveState.connect((_, state) => {
          if (state === "started" && link.bundle) store(notebook, link.bundle);
        }, notebook);
      },
    });
  }

  const optional = [ILayoutRestorer, ICommandPalette];
  return { id: "nbgpu:panel", autoStart: true, requires: [INotebookTracker], optional, activate };
}
