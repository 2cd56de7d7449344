// Colours %%kernel and %%port cells as C++.

import { isCpp } from "./cells.js";

const CPP = "text/x-c++src";
const followed = new WeakSet();

function follow(cell, notebook) {
  if (cell.type !== "code" || followed.has(cell)) return;
  followed.add(cell);
  let isOurs = false;
  const update = () => {
    const wasOurs = isOurs;
    isOurs = isCpp(cell.sharedModel.getSource());
    if (isOurs || wasOurs) cell.mimeType = isOurs ? CPP : notebook.codeMimetype;
  };
  cell.contentChanged.connect(update);
  // The notebook sets every cell's type when its kernel starts. Ours must reach the editor after that one.
  cell.mimeTypeChanged.connect(() => setTimeout(() => cell.isDisposed || update()));
  update();
}

function activate(app, tracker) {
  const attach = async (panel) => {
    await panel.context.ready;
    const scan = () => [...panel.model.cells].forEach((cell) => follow(cell, panel.content));
    panel.model.cells.changed.connect(scan);
    scan();
  };
  tracker.forEach(attach);
  tracker.widgetAdded.connect((_, panel) => attach(panel));
}

export default async function (load) {
  const { INotebookTracker } = await load("@jupyterlab/notebook");
  return { id: "nbgpu:highlight", autoStart: true, requires: [INotebookTracker], activate };
}
