// Which cells are ours, and which of those hold C++.

const NAMES = String.raw`kernel|nbgpu|port|cuda\w*|cu|cl_kernel|(?:write)?file +(?:-a +)?\S+\.(?:cuh?|hip|cl)`;
const MAGIC = new RegExp(String.raw`^\s*(?:%%\w+.*\n\s*)*?%%(?:${NAMES})(?=\s|$)(.*)`);
const PYTHON = /^\s*(?:@(?:\w+\.)*jit\b|from numba\b|import numba\b)/m;

// Where the magic's line ends, or -1 in any other cell.
export function bodyStart(source) {
  return MAGIC.exec(source)?.[0].length ?? -1;
}

export function isCpp(source) {
  const magic = MAGIC.exec(source);
  return magic !== null && !/^\s*numba\b/.test(magic[1]) && !PYTHON.test(source);
}
