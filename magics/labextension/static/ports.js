// JupyterLab makes only the first of the new cells that a cell asks for. This makes those of each further `--cell`.

function addCells(_, { notebook, cell, success }) {
  const { outputs } = cell.model;
  if (!success || !outputs || !notebook.model) return;
  const sources = outputs.toJSON().flatMap((output) => output.metadata?.nbgpu?.cell ?? []);
  const first = notebook.widgets.indexOf(cell) + 2;
  sources.forEach((source, number) => {
    if (notebook.model.cells.get(first + number)?.sharedModel.getSource() === source) return;
    notebook.model.sharedModel.insertCell(first + number, { cell_type: "code", source, metadata: { trusted: false } });
  });
}

export default async function (load) {
  const { NotebookActions } = await load("@jupyterlab/notebook");
  return { id: "nbgpu:ports", autoStart: true, activate: () => void NotebookActions.executed.connect(addCells) };
}
