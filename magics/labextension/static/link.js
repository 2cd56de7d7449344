// A notebook's line to the panel in its kernel, whichever kernel that is by now.
//
// The kernel sends its state to all who listen, as nbgpu/panel/dashboard.py makes it. Requests go the other way as
// silent executions. Until the user has imported nbgpu, these only leave word that a panel waits.

export const MIME = "application/vnd.nbgpu.panel+json";

// One expression, so that it binds no name. A string in JSON is one in Python too.
const call = (request) => `(
  __import__("importlib").import_module("nbgpu.panel.dashboard").answer(${JSON.stringify(JSON.stringify(request))})
  if "nbgpu" in __import__("sys").modules
  else get_ipython().meta.update(nbgpu_panel_waits=True)
)`;

export class Link {
  // The latest state and its plain HTML, by MIME type.
  bundle = null;
  isLive = false;
  // Why the latest request failed.
  failure = "";

  #session;
  #views = new Set();
  #hasAsked = false;

  constructor(session) {
    this.#session = session;
    session.iopubMessage.connect((_, message) => this.#receive(message));
    session.kernelChanged.connect(() => this.#drop());
    session.connectionStatusChanged.connect((_, status) => status === "connected" || this.#drop());
    session.statusChanged.connect((_, status) => {
      if (/starting|terminating|dead/.test(status)) this.#drop();
      else this.#greet();
    });
  }

  get hasKernel() {
    return Boolean(this.#session.session?.kernel);
  }

  follow(view) {
    this.#views.add(view);
    this.#greet();
  }

  leave(view) {
    this.#views.delete(view);
  }

  ask(request) {
    return this.#run(call(request));
  }

  async load() {
    if ((await this.#run("%load_ext nbgpu")) === "ok") await this.ask({});
  }

  async #greet() {
    const kernel = this.#session.session?.kernel;
    if (this.#hasAsked || this.isLive || !this.#views.size || kernel?.connectionStatus !== "connected") return;
    this.#hasAsked = true;
    // A cell that fails takes with it all that waits behind it.
    if ((await kernel.info).implementation === "ipython" && (await this.ask({})) === "aborted") this.#hasAsked = false;
  }

  async #run(code) {
    const request = this.#session.session?.kernel?.requestExecute({ code, silent: true, stop_on_error: false });
    const reply = await request?.done.catch(() => null); // The kernel may go before it answers.
    this.failure = reply?.content.status === "error" ? `${reply.content.ename}: ${reply.content.evalue}` : "";
    this.#draw();
    return reply?.content.status;
  }

  #receive({ header, content }) {
    const bundle = header.msg_type === "comm_msg" ? content.data.content?.nbgpu : undefined;
    if (bundle === undefined) return;
    this.bundle = bundle ?? this.bundle;
    this.isLive = bundle !== null;
    this.#hasAsked = true;
    this.#draw();
  }

  #drop() {
    this.isLive = this.#hasAsked = false;
    this.#draw();
  }

  #draw() {
    this.#views.forEach((view) => view.draw());
  }
}
