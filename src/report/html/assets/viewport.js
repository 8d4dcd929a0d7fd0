// Pan and zoom, by pointer and by key.

class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  /** Whether the last press moved, so that its click chooses nothing. */
  wasDragged = false;

  /**
   * @param {SVGSVGElement} canvas
   * @param {SVGGElement} world
   */
  constructor(canvas, world) {
    this.canvas = canvas;
    this.world = world;
    canvas.addEventListener("pointerdown", (event) => this.drag(event));
    canvas.addEventListener("keydown", (event) => this.press(event));
    canvas.addEventListener("wheel", (event) => this.roll(event), { passive: false });
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    this.x += right;
    this.y += down;
    this.world.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  /**
   * Keeps the point at `x` and `y` of the canvas where it is.
   * @param {number} factor
   */
  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const change = Math.min(Math.max(this.scale * factor, 0.01), 4) / this.scale;
    this.scale *= change;
    this.pan((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  /** @param {SVGGraphicsElement[]} shapes */
  fit(shapes = [this.world]) {
    const boxes = shapes.map((shape) => shape.getBBox());
    const [left, right] = [Math.min(...boxes.map((it) => it.x)), Math.max(...boxes.map((it) => it.x + it.width))];
    const [top, bottom] = [Math.min(...boxes.map((it) => it.y)), Math.max(...boxes.map((it) => it.y + it.height))];
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.scale = Math.min((0.92 * width) / (right - left), (0.92 * height) / (bottom - top), 1.1);
    this.x = (width - (left + right) * this.scale) / 2;
    this.y = (height - (top + bottom) * this.scale) / 2;
    this.pan(0, 0);
  }

  /**
   * Shows as many of the last shapes as can still be read.
   * @param {SVGGraphicsElement[]} shapes
   */
  fitLegibly(shapes) {
    const LEGIBLE = 0.8;
    for (let first = 0; first < shapes.length; first++) {
      this.fit(shapes.slice(first));
      if (this.scale >= LEGIBLE) return;
    }
  }

  /** @param {PointerEvent} start */
  drag(start) {
    if (start.button !== 0) return;
    const [x, y, listening] = [start.clientX - this.x, start.clientY - this.y, new AbortController()];
    const options = { signal: listening.signal };
    this.wasDragged = false;
    /** @param {PointerEvent} now */
    const follow = (now) => {
      if (now.pointerId !== start.pointerId) return;
      this.wasDragged ||= Math.hypot(now.clientX - start.clientX, now.clientY - start.clientY) > 4;
      if (this.wasDragged) this.pan(now.clientX - x - this.x, now.clientY - y - this.y);
    };
    addEventListener("pointermove", follow, options);
    addEventListener("pointerup", () => listening.abort(), options);
    addEventListener("pointercancel", () => listening.abort(), options);
  }

  /** @param {WheelEvent} event */
  roll(event) {
    // Someone who is only scrolling past the graph is not caught by it. A pinch comes with `ctrlKey`.
    if (document.activeElement !== this.canvas && !event.ctrlKey) return;
    event.preventDefault();
    const { left, top } = this.canvas.getBoundingClientRect();
    this.zoom(Math.exp(-event.deltaY / 400), event.clientX - left, event.clientY - top);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const act = {
      ArrowLeft: () => this.pan(80, 0),
      ArrowRight: () => this.pan(-80, 0),
      ArrowUp: () => this.pan(0, 80),
      ArrowDown: () => this.pan(0, -80),
      "+": () => this.zoom(1.4),
      "=": () => this.zoom(1.4),
      "-": () => this.zoom(1 / 1.4),
      0: () => this.fit(),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }
}
