// The state graph: choosing a state, searching, and lighting a finding's route.

class StateGraph {
  canvas = one("#canvas", SVGSVGElement);
  viewport = new Viewport(this.canvas, one("#world", SVGGElement));
  states = all(".state", SVGGElement);
  links = all(".link", SVGGElement).map((shape) => ({
    shape,
    from: Number(shape.dataset.from),
    to: Number(shape.dataset.to),
  }));
  /** The details of each state. */
  panels = all(".about", HTMLElement);
  inspector = one("#inspector", HTMLElement);
  search = one("#search", HTMLInputElement);
  routes = one("#route", HTMLSelectElement);
  /** The finding of each option after the first. */
  findings = all(".finding", HTMLElement).filter((article) => article.dataset.route);
  /** @type {number[]} */
  matches = [];
  chosen = -1;

  constructor() {
    this.canvas.addEventListener("click", ({ target }) => {
      const index = this.states.findIndex((state) => target instanceof Node && state.contains(target));
      if (!this.viewport.wasDragged) this.choose(index);
    });
    this.canvas.addEventListener("keydown", ({ key }) => key === "Enter" && this.goTo(0));
    one("#graph", HTMLElement).addEventListener("keydown", ({ key }) => key === "Escape" && this.clear());
    addEventListener("hashchange", () => this.followAddress());
    for (const button of all("[data-goto]", HTMLElement)) {
      button.addEventListener("click", () => {
        this.goTo(Number(button.dataset.goto));
        this.inspector.focus({ preventScroll: true });
      });
    }
    one("#zoom-in", HTMLElement).addEventListener("click", () => this.viewport.zoom(1.4));
    one("#zoom-out", HTMLElement).addEventListener("click", () => this.viewport.zoom(1 / 1.4));
    one("#zoom-fit", HTMLElement).addEventListener("click", () => this.viewport.fit());
    this.search.addEventListener("input", () => this.markMatches());
    this.search.addEventListener("keydown", ({ key }) => key === "Enter" && this.goToNextMatch());
    this.routes.addEventListener("change", () => {
      const finding = this.findings[this.routes.selectedIndex - 1];
      if (finding) location.replace(`#${finding.id}/graph`);
      this.lightRoute();
    });
    this.offerRoutes();
    this.viewport.fit();
    this.followAddress();
  }

  offerRoutes() {
    const tabs = all("#finding-list a", HTMLElement);
    all(".finding", HTMLElement).forEach((article, index) => {
      if (!article.dataset.route) return;
      const name = all("b, span:not(.mark)", HTMLElement, tabs[index]).map((part) => part.firstChild?.textContent);
      this.routes.add(new Option(name.join(": "), article.dataset.route));
      // The address may be this one already.
      article.querySelector(".show-route")?.addEventListener("click", () => this.showRoute(article));
    });
  }

  followAddress() {
    const { article, isInGraph } = linkedFinding();
    if (article && isInGraph) this.showRoute(article);
  }

  /** @param {HTMLElement} article */
  showRoute(article) {
    this.routes.selectedIndex = this.findings.indexOf(article) + 1;
    this.lightRoute();
    one("#graph", HTMLElement).scrollIntoView();
    if (document.activeElement !== this.routes) this.canvas.focus({ preventScroll: true });
  }

  /** @param {number} chosen -1 for none. */
  choose(chosen) {
    this.chosen = chosen;
    this.states.forEach((state, index) => state.classList.toggle("chosen", index === chosen));
    this.panels.forEach((panel, index) => (panel.hidden = index !== chosen));
    this.links.forEach(({ shape, from, to }) => shape.classList.toggle("near", from === chosen || to === chosen));
    one("#graph-help", HTMLElement).hidden = chosen >= 0;
    this.inspector.scrollTop = 0;
  }

  /** @param {number} index */
  goTo(index) {
    this.choose(index);
    this.viewport.fit([this.states[index]]);
  }

  clear() {
    // What has the focus there is about to be hidden.
    if (this.inspector.contains(document.activeElement)) this.canvas.focus({ preventScroll: true });
    this.search.value = this.routes.value = "";
    this.markMatches();
    this.lightRoute();
  }

  lightRoute() {
    const route = this.routes.value.split(" ").filter(Boolean).map(Number);
    const legs = new Set(route.slice(1).map((to, index) => `${route[index]} ${to}`));
    this.states.forEach((state, index) => state.classList.toggle("lit", route.includes(index)));
    this.links.forEach(({ shape, from, to }) => shape.classList.toggle("lit", legs.has(`${from} ${to}`)));
    this.canvas.classList.toggle("has-route", route.length > 0);
    this.choose(route.at(-1) ?? -1);
    const [finding, states] = [this.findings[this.routes.selectedIndex - 1], route.map((index) => this.states[index])];
    const steps = finding ? all(".step", HTMLElement, finding) : [];
    this.listSteps(steps);
    this.labelRoute(steps, route[0]);
    const failure = this.markFailure(finding?.hasAttribute("data-ends-at-failure") ? steps : [], states.at(-1));
    if (finding) this.viewport.fitLegibly([...states, ...failure]);
    else this.viewport.fit();
  }

  /**
   * Several steps may join two states, so each link of a route is labelled with the finding's own.
   * @param {HTMLElement[]} steps
   * @param {number | undefined} start
   */
  labelRoute(steps, start) {
    const signatures = this.panels.map((panel) => panel.querySelector("h3 code")?.textContent);
    /** @type {Map<string, string>} */
    const own = new Map();
    let from = start;
    for (const step of steps.filter((it) => it.dataset.leadsTo)) {
      const to = signatures.indexOf(step.dataset.leadsTo);
      own.set(`${from} ${to}`, step.querySelector("summary > code")?.textContent ?? "");
      from = to;
    }
    for (const { shape, from, to } of this.links) {
      for (const label of all("text", SVGTextElement, shape)) {
        const usual = (label.dataset.usual ??= label.textContent ?? "");
        const name = shape.classList.contains("lit") ? (own.get(`${from} ${to}`) ?? "") : usual;
        label.textContent = name !== usual && name.length > 24 ? `${name.slice(0, 23)}…` : name;
      }
    }
  }

  /**
   * The whole route in words, however much of it the canvas has room for.
   * @param {HTMLElement[]} steps
   */
  listSteps(steps) {
    const list = one("#route-steps", HTMLElement);
    const item = (/** @type {HTMLElement} */ step) => {
      const made = document.createElement("li");
      made.classList.toggle("failing", step.classList.contains("failing"));
      made.append(...all("summary > :is(.number, code), summary .status", HTMLElement, step).map((it) => it.cloneNode(true)));
      return made;
    };
    list.replaceChildren(...steps.map(item));
    list.hidden = steps.length === 0;
  }

  /**
   * A failing step leads to no state of the model, so it is drawn beside the one that it was sent in.
   * @param {HTMLElement[]} steps
   * @param {SVGGElement | undefined} state
   */
  markFailure(steps, state) {
    const [failure, text] = [one("#failure", SVGGElement), one("#failure text", SVGTextElement)];
    const failing = steps.filter((step) => step.classList.contains("failing"));
    failure.setAttribute("display", state && failing.length > 0 ? "inline" : "none");
    if (!state || failing.length === 0) return [];
    const name = failing.map((step) => step.querySelector("summary > code")?.textContent).join(" and ");
    text.textContent = `✕ ${name.length > 40 ? `${name.slice(0, 39)}…` : name}`;
    one("#failure rect", SVGRectElement).setAttribute("width", String(text.getComputedTextLength() + 20));
    const { x, y, width, height } = state.getBBox();
    one("#failure g", SVGGElement).setAttribute("transform", `translate(${x + width / 2} ${y + height / 2})`);
    return [failure];
  }

  /** A state matches by its signature, its variables, or a step that leads into it. */
  markMatches() {
    // Quotes and spaces make no difference, and `=` stands for `:` too.
    const bare = (/** @type {string} */ text) => text.toLowerCase().replace(/[" ]/g, "").replaceAll("=", ":");
    const wanted = bare(this.search.value);
    /** @param {HTMLElement} part */
    const hasIt = (part) => bare(part.textContent ?? "").includes(wanted);
    const isMatch = this.panels.map((it) => wanted !== "" && all(".searched, .entrances code", HTMLElement, it).some(hasIt));
    this.matches = isMatch.flatMap((is, index) => (is ? [index] : []));
    this.states.forEach((state, index) => state.classList.toggle("match", isMatch[index]));
    this.canvas.classList.toggle("has-search", wanted !== "");
    one("#matches", HTMLOutputElement).value = wanted && `${this.matches.length} of ${this.states.length} drawn states`;
  }

  goToNextMatch() {
    if (this.matches.length > 0) this.goTo(this.matches.find((index) => index > this.chosen) ?? this.matches[0]);
  }
}

if (document.querySelector("#canvas")) new StateGraph();
