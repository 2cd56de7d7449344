// Indents a kernel cell by its brackets. CodeMirror would go by its C++ grammar, which loses its way at the magic's
// line and at words such as `__global__`.

import { bodyStart, isCpp } from "./cells.js";

const NOT_CODE = /\/\/.*|\/\*[^]*?(?:\*\/|$)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n]){1,4}'|(?<=\n[ \t]*)#.*/g;
const AWAITS_A_BODY = /^(?:\}\s*)?(?:(?:else\s+)?(?:if|for|while)\b.*\)|else|do)$/;
const LABEL = /^(?:case\b.*|default\s*):$/;

// Each line that has code, with the indent of the statement that it is part of; and the brackets left open.
function outline(code, columns) {
  const lines = [];
  const open = [];
  let statement = 0;
  for (const line of code.split("\n").filter((line) => line.trim())) {
    if (!open.at(-1)?.isList) statement = columns(line, line.search(/\S/));
    for (const { 0: bracket, index } of line.matchAll(/[()[\]{}]/g)) {
      if ("([{".includes(bracket)) {
        const aligned = bracket !== "{" && line.slice(index + 1).trim() ? columns(line, index + 1) : null;
        open.push({ isList: bracket !== "{", statement, aligned });
      } else {
        statement = open.pop()?.statement ?? statement;
      }
    }
    lines.push({ text: line.trim(), statement });
  }
  return { lines, inner: open.at(-1) };
}

// The column for a line that starts with `next`, after the C++ in `before`.
function indentation(before, next, unit, columns) {
  const code = before.replace(NOT_CODE, (text) => text.replace(/\S/g, /["']/.test(text[0]) ? "_" : " "));
  const { lines, inner } = outline(code, columns);
  if (inner && /^\s*[)\]}]/.test(next)) return inner.statement;
  if (inner?.isList) return inner.aligned ?? inner.statement + unit;
  let last = lines.pop();
  if (!last) return 0;
  if (last.text.endsWith("{") || LABEL.test(last.text)) return last.statement + unit;
  if (AWAITS_A_BODY.test(last.text)) return last.statement + (/^\s*\{/.test(next) ? 0 : unit);
  while (last.text.endsWith(";") && AWAITS_A_BODY.test(lines.at(-1)?.text ?? "")) last = lines.pop();
  return inner && /^\s*(?:case |default:)/.test(next) ? inner.statement + unit : last.statement;
}

function indent(context, position) {
  const source = context.state.doc.toString();
  const start = bodyStart(source);
  if (start < 0) return undefined;
  const { from, text } = context.lineAt(position);
  const before = source.slice(start, from);
  if (!before.trim()) return 0;
  if (!isCpp(source)) return undefined;
  // Between a pair of brackets, Enter asks for the empty line that it puts there.
  const next = context.options.simulateDoubleBreak ? "" : text;
  return indentation(before, next, context.unit, (line, end) => context.countColumn(line, end));
}

export default async function (load) {
  const { EditorExtensionRegistry, IEditorExtensionRegistry } = await load("@jupyterlab/codemirror");
  const { indentService } = await load("@codemirror/language");
  const factory = () => EditorExtensionRegistry.createImmutableExtension(indentService.of(indent));
  const activate = (app, registry) => registry.addExtension({ name: "nbgpu:indent", factory });
  return { id: "nbgpu:indent", autoStart: true, requires: [IEditorExtensionRegistry], activate };
}
