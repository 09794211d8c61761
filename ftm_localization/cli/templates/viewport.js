// An SVG drawing to zoom and drag, whose marks keep their size and their labels apart.
// A mark is <g class="mark" transform="translate(x y)"><g>shape <text>label</text></g></g>.

const MAX_ZOOM = 200,
  BUTTON_ZOOM = 1.6,
  WHEEL_ZOOM_PER_PX = 0.003;
const CLICK_SLACK_PX = 5,
  MAX_SCALE_BAR_PX = 110;
const MARK_RADIUS_PX = 7,
  LABEL_HEIGHT_PX = 14,
  LABEL_GRID_PX = 4;
const AMPLE_ROOM_PX = 65; // marks with a smaller square each are a crowd, and --room is below 1

class Viewport {
  metresPerUnit = null; // gives a scale bar
  onClick = (point, target) => {};
  // May return {move(point), end()}, to take a drag that would otherwise shift the view.
  onGrab = (target) => null;

  #pointers = new Map();
  #gesture = null;

  // In a page that scrolls, the wheel zooms only with Ctrl, and a finger drags only when zoomed in.
  constructor(element, { pageScrolls }) {
    this.element = element;
    this.pageScrolls = pageScrolls;
    this.svg = element.querySelector("svg");
    const { x, y, width, height } = this.svg.viewBox.baseVal;
    this.whole = { centre: [x + width / 2, y + height / 2], width, height };
    this.fit();
    new ResizeObserver(() => this.draw()).observe(element);

    const on = (type, listener) => this.svg.addEventListener(type, listener, { passive: false });
    on("wheel", (event) => this.#wheel(event));
    on("pointerdown", (event) => this.#press(event));
    on("pointermove", (event) => this.#move(event));
    on("pointerup", (event) => this.#release(event));
    on("pointercancel", (event) => this.#release(event));
    const button = (name) => element.querySelector(`[data-zoom=${name}]`);
    button("in").onclick = () => this.zoomBy(BUTTON_ZOOM);
    button("out").onclick = () => this.zoomBy(1 / BUTTON_ZOOM);
    button("fit").onclick = () => this.fit();
  }

  get unitsPerPx() {
    const { width, height } = this.svg.getBoundingClientRect();
    return Math.max(this.whole.width / width, this.whole.height / height) / this.zoom;
  }

  fit() {
    this.show(this.whole.centre, 1);
  }

  show(centre, zoom) {
    Object.assign(this, { centre, zoom });
    this.draw();
  }

  zoomBy(factor, fixed = this.centre) {
    const zoom = Math.min(MAX_ZOOM, Math.max(0.5, this.zoom * factor));
    this.show(
      this.centre.map((c, k) => fixed[k] + ((c - fixed[k]) * this.zoom) / zoom),
      zoom,
    );
  }

  pointAt({ clientX, clientY }) {
    const box = this.svg.getBoundingClientRect();
    const offset = [clientX - box.x - box.width / 2, clientY - box.y - box.height / 2];
    return this.centre.map((c, k) => c + offset[k] * this.unitsPerPx);
  }

  draw() {
    const box = this.svg.getBoundingClientRect(),
      sizePx = [box.width, box.height],
      unit = this.unitsPerPx;
    if (!Number.isFinite(unit)) return; // not on screen
    const corner = this.centre.map((c, k) => c - (sizePx[k] * unit) / 2);
    this.svg.setAttribute("viewBox", [...corner, ...sizePx.map((px) => px * unit)].join(" "));
    this.svg.style.setProperty("--px", unit);
    this.svg.style.touchAction = this.pageScrolls && this.zoom <= 1 ? "pan-y" : "none";
    const marks = [...this.svg.querySelectorAll(".mark")].map((mark) => {
      const at = markPoint(mark).map((c, k) => (c - corner[k]) / unit);
      return {
        label: mark.querySelector(":scope > g > text"),
        at,
        isMinor: mark.matches(".minor"),
      };
    });
    const seen = marks.filter(({ at }) => at.every((c, k) => c >= 0 && c <= sizePx[k]));
    const room = Math.min(1, Math.sqrt((box.width * box.height) / seen.length) / AMPLE_ROOM_PX);
    this.svg.style.setProperty("--room", room);
    for (const { label } of marks) label?.classList.remove("placed");
    const ticks = [...this.svg.querySelectorAll(".tick")].map((tick) =>
      tick.getBoundingClientRect(),
    );
    const reserved = ticks.map(({ x, y, width, height }) => [x - box.x, y - box.y, width, height]);
    placeLabels(seen, reserved, sizePx, room < 1);
    this.#drawScaleBar(unit * this.metresPerUnit);
  }

  #drawScaleBar(metresPerPx) {
    const bar = this.element.querySelector(".scale-bar"),
      longest = MAX_SCALE_BAR_PX * metresPerPx;
    bar.hidden = !longest;
    if (!longest) return;
    const decade = 10 ** Math.floor(Math.log10(longest));
    const metres = decade * [5, 2, 1].find((step) => step * decade <= longest);
    bar.style.width = `${metres / metresPerPx}px`;
    bar.textContent = `${+metres.toPrecision(1)} m`;
  }

  #wheel(event) {
    if (this.pageScrolls && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoomBy(Math.exp(-WHEEL_ZOOM_PER_PX * event.deltaY), this.pointAt(event));
  }

  #press(event) {
    if (event.button) return;
    this.svg.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, event);
    if (this.#gesture)
      this.#gesture.moved = true; // a second finger
    else this.#gesture = { target: event.target, drag: this.onGrab(event.target), moved: false };
  }

  #move(event) {
    const last = this.#pointers.get(event.pointerId),
      gesture = this.#gesture;
    if (!last) return;
    const gap = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    gesture.moved ||= gap(last, event) > CLICK_SLACK_PX;
    if (!gesture.moved) return;
    this.#pointers.set(event.pointerId, event);
    const other = [...this.#pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      this.zoomBy(gap(event, other) / gap(last, other) || 1, this.pointAt(other));
    } else if (gesture.drag) {
      gesture.drag.move(this.pointAt(event));
    } else {
      const [from, to] = [this.pointAt(last), this.pointAt(event)];
      this.show(
        this.centre.map((c, k) => c + from[k] - to[k]),
        this.zoom,
      );
    }
  }

  #release(event) {
    if (!this.#pointers.delete(event.pointerId) || this.#pointers.size) return;
    const { target, drag, moved } = this.#gesture;
    this.#gesture = null;
    if (moved) drag?.end();
    else if (event.type === "pointerup") this.onClick(this.pointAt(event), target);
  }
}

function markPoint(mark) {
  const { e, f } = mark.transform.baseVal.getItem(0).matrix;
  return [e, f];
}

const labelRuler = document.createElement("canvas").getContext("2d");
labelRuler.font = "12px system-ui, sans-serif";

// Put each label on a free side of its mark, or hide it until a closer zoom makes room.
// Later marks are drawn on top, and choose first. In a crowd, minor marks get none.
function placeLabels(marks, reservedBoxes, [widthPx, heightPx], isCrowded) {
  const taken = new Set(),
    r = MARK_RADIUS_PX,
    h = LABEL_HEIGHT_PX,
    gap = r + LABEL_GRID_PX;
  const inView = (x, y, w, h) => x >= 0 && y >= 0 && x + w <= widthPx && y + h <= heightPx;
  const cellsOf = (x, y, w, h) => {
    const cells = [],
      cell = (px) => Math.floor(px / LABEL_GRID_PX);
    for (let i = cell(x); i <= cell(x + w); i++)
      for (let j = cell(y); j <= cell(y + h); j++) cells.push(`${i} ${j}`);
    return cells;
  };
  const take = (...box) => cellsOf(...box).forEach((cell) => taken.add(cell));
  const isFree = (...box) => inView(...box) && !cellsOf(...box).some((cell) => taken.has(cell));

  for (const {
    at: [x, y],
  } of marks)
    take(x - r, y - r, 2 * r, 2 * r);
  for (const box of reservedBoxes) take(...box);
  for (const {
    label,
    at: [x, y],
    isMinor,
  } of [...marks].reverse()) {
    if (!label || (isMinor && isCrowded)) continue;
    const w = (label.widthPx ??= labelRuler.measureText(label.textContent).width);
    const sides = [
      [gap, -h / 2],
      [-gap - w, -h / 2],
      [-w / 2, -gap - h],
      [-w / 2, gap],
    ];
    const side = sides.find(([dx, dy]) => isFree(x + dx, y + dy, w, h));
    if (!side) continue;
    label.classList.add("placed");
    take(x + side[0], y + side[1], w, h);
    label.setAttribute("x", side[0]);
    label.setAttribute("y", side[1] + 0.8 * h);
  }
}
