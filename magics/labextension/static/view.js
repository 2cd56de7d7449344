// Draws the panel into an element, with the classes that its widgets have. While no kernel tells of its state, it
// shows the last one, and how to get a new one.

import { MIME } from "./link.js";

function element(name, className, ...children) {
  const made = document.createElement(name);
  made.className = className;
  made.append(...children);
  return made;
}

function button(text, title, onclick) {
  return Object.assign(element("button", "nbgpu-button", text), { title, onclick });
}

export class View {
  // The state that was saved with a cell's output.
  saved = null;

  #link = null;
  #style = element("style", "");
  #notice = element("span", "");
  #load = button("Load nbgpu", "Run %load_ext nbgpu", () => this.#link.load());
  #banner = element("div", "nbgpu-notice", this.#notice, this.#load);
  #choice = element("select", "nbgpu-choice");
  #clear = button("Clear", "Empty the history", () => this.#link.ask({ clear: true }));
  #contents = { Device: element("div", ""), Timing: element("div", ""), Memory: element("div", "") };
  #panel;
  #drawn = {};

  // `toSide` moves the user to the side area's view, unless this is that one.
  constructor(node, toSide) {
    const section = (title, tool, ...controls) => {
      const head = element("div", "nbgpu-title", element("b", "", title), tool ?? "");
      return element("div", `nbgpu-section nbgpu-${title.toLowerCase()}`, head, ...controls, this.#contents[title]);
    };
    const side = toSide && button("Show at the side", "Keep the panel in view as you scroll", toSide);
    const sections = [section("Device", side, this.#choice), section("Timing", this.#clear), section("Memory")];
    this.#panel = element("div", "nbgpu-panel", ...sections);
    this.#choice.ariaLabel = "Device";
    this.#choice.onchange = () => this.#link.ask({ use: this.#choice.value });
    node.classList.add("nbgpu-view");
    node.append(this.#style, this.#banner, this.#panel);
  }

  // With null, it follows nothing.
  follow(link) {
    this.#link?.leave(this);
    this.#link = link;
    link?.follow(this);
    this.draw();
  }

  draw() {
    const link = this.#link;
    const state = link?.bundle?.[MIME] ?? this.saved;
    const isLive = Boolean(link?.isLive);
    this.#notice.textContent = link?.failure || (isLive ? "" : notice(link, state));
    this.#banner.hidden = !this.#notice.textContent;
    this.#load.hidden = isLive || !link?.hasKernel;
    this.#choice.disabled = this.#clear.disabled = !isLive;
    this.#panel.hidden = !state;
    this.#panel.classList.toggle("nbgpu-stale", !isLive);
    if (!state) return;
    // Only what has changed is replaced, so an open list or a selection stays.
    if (this.#isNew("style", state.style)) this.#style.textContent = state.style;
    if (this.#isNew("devices", JSON.stringify([state.devices, state.current, isLive, link?.failure]))) {
      this.#choice.replaceChildren(...state.devices.map(([label, id]) => new Option(label, id)));
      this.#choice.value = state.current;
    }
    for (const [title, node] of Object.entries(this.#contents)) {
      if (this.#isNew(title, state.sections[title])) node.innerHTML = state.sections[title];
    }
  }

  #isNew(part, content) {
    return this.#drawn[part] !== (this.#drawn[part] = content);
  }
}

function notice(link, state) {
  if (!link) return "Open a notebook to see its devices, timing and memory.";
  const step = link.hasKernel ? "run %load_ext nbgpu" : "start a kernel and run %load_ext nbgpu";
  return `${state ? "This is the last state. " : ""}To make the panel live, ${step}.`;
}
