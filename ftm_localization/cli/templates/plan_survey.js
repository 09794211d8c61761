// The survey being made: its frame, its anchors and their history. Nothing here touches the page.
// A pixel is [right, down] on the picture, and a place is [x, y] in metres, with y up the picture.

// Anchors nearer than this to one line fix the side of the map only weakly.
const IN_LINE_M = 1,
  IN_LINE_SHARE = 0.05;
const SAME_SPOT_M = 0.3;
const LIKELY_WIDTH_M = [3, 2000];

class Survey {
  state;
  past = [];
  future = [];
  #lastField = null;

  constructor(size, pictureName) {
    this.size = size;
    this.state = {
      frame: null, // as in map_server: {resolution, origin: [x, y, yaw] of the lower left corner}
      frameIsLoaded: false,
      floor: null, // that the picture shows
      keys: { image: pictureName }, // the rest of the YAML file
      anchors: [], // {bssid, place, z, floor, name, guess, clicked}
    };
  }

  // Make one step that can be undone. Keystrokes in one field each replace the step before.
  change(edit, field = null) {
    if (field && field === this.#lastField) this.state = this.past.pop();
    this.#lastField = field;
    const before = structuredClone(this.state);
    edit(this.state);
    this.past.push(before);
    this.future = [];
  }

  undo() {
    if (!this.past.length) return;
    this.#lastField = null;
    this.future.push(this.state);
    this.state = this.past.pop();
  }

  redo() {
    if (!this.future.length) return;
    this.past.push(this.state);
    this.state = this.future.pop();
  }

  anchor(bssid) {
    return this.state.anchors.find((anchor) => anchor.bssid === bssid);
  }

  isOnThisFloor({ floor }) {
    return floor === null || this.state.floor === null || floor === this.state.floor;
  }

  placeOf([right, down], { resolution, origin: [x, y, yaw] } = this.state.frame) {
    const [u, v] = [right * resolution, (this.size[1] - down) * resolution];
    return [x + u * Math.cos(yaw) - v * Math.sin(yaw), y + u * Math.sin(yaw) + v * Math.cos(yaw)];
  }

  pixelOf(place) {
    const {
      resolution,
      origin: [x, y, yaw],
    } = this.state.frame;
    const [u, v] = [(place[0] - x) / resolution, (place[1] - y) / resolution];
    return [
      u * Math.cos(yaw) + v * Math.sin(yaw),
      this.size[1] + u * Math.sin(yaw) - v * Math.cos(yaw),
    ];
  }

  put(bssid, pixel) {
    this.change(({ anchors, floor }) => {
      if (!this.anchor(bssid)) anchors.unshift({ bssid, z: null, name: "", floor });
      const anchor = this.anchor(bssid);
      Object.assign(anchor, {
        place: this.placeOf(pixel),
        floor: floor ?? anchor.floor,
        guess: false,
        clicked: true,
      });
    });
  }

  setFloor(floor, field) {
    this.change((state) => {
      for (const anchor of state.anchors) anchor.floor ??= floor;
      state.floor = floor;
    }, field);
  }

  setScale([a, b], metres) {
    const resolution = +(metres / Math.hypot(a[0] - b[0], a[1] - b[1])).toPrecision(8);
    if (!this.state.frame)
      return this.change((state) => (state.frame = { resolution, origin: [0, 0, 0] }));
    const pivot = this.pixelOf([0, 0]).map((c, k) => Math.min(Math.max(c, 0), this.size[k]));
    this.#tie(resolution, pivot, this.placeOf(pivot));
  }

  setOrigin(pixel) {
    this.#tie(this.state.frame.resolution, pixel, [0, 0]);
  }

  // Take in what was read from either file, or both. Anchors of other APs are kept.
  load({ plan, anchors = [] }) {
    this.change((state) => {
      if (plan) {
        this.#reframe(plan.frame, (anchor) => anchor.clicked);
        Object.assign(state, plan, { frameIsLoaded: true });
      }
      const loaded = new Map(anchors.map((anchor) => [anchor.bssid, anchor]));
      state.anchors = [
        ...loaded.values(),
        ...state.anchors.filter(({ bssid }) => !loaded.has(bssid)),
      ];
    });
  }

  // Anchors that were put on this picture stay on their dots. Those from a tape keep their metres.
  #tie(resolution, pixel, place) {
    const yaw = this.state.frame.origin[2],
      offset = this.placeOf(pixel, { resolution, origin: [0, 0, yaw] });
    const origin = [place[0] - offset[0], place[1] - offset[1], yaw];
    const follows = (anchor) =>
      anchor.clicked || (this.state.frameIsLoaded && this.isOnThisFloor(anchor));
    this.change(() => this.#reframe({ resolution, origin }, follows));
  }

  #reframe(frame, follows) {
    for (const anchor of this.state.anchors)
      if (anchor.place && follows(anchor))
        anchor.place = this.placeOf(this.pixelOf(anchor.place), frame);
    this.state.frame = frame;
  }

  warnings(heard) {
    const { frame, anchors } = this.state,
      found = [];
    if (!frame) return found;
    const surveyed = anchors.filter((anchor) => anchor.place && !anchor.guess);
    const name = (text, culprits) => {
      const names = culprits
        .slice(0, 3)
        .map((anchor) => anchor.name || anchor.bssid)
        .join(", ");
      if (culprits.length)
        found.push(
          `${text}: ${names}${culprits.length > 3 ? ` and ${culprits.length - 3} more` : ""}.`,
        );
    };
    const widthM = frame.resolution * Math.max(...this.size);
    if (widthM < LIKELY_WIDTH_M[0] || widthM > LIKELY_WIDTH_M[1])
      found.push(
        `The plan comes out ${+widthM.toPrecision(3)} m across. Check the length and its unit.`,
      );
    if (surveyed.length < 3)
      found.push("Place at least three anchors. Four near the corners are much better.");
    else if (areInLine(surveyed.map((anchor) => anchor.place)))
      found.push(
        "The anchors are nearly in a line, so the map may come out mirrored. Add one off it.",
      );
    const isOff = ({ place }) => this.pixelOf(place).some((c, k) => c < 0 || c > this.size[k]);
    const isTwin = (a) =>
      surveyed.some(
        (b) => a !== b && a.floor === b.floor && distance(a.place, b.place) < SAME_SPOT_M,
      );
    name(
      "Outside the picture",
      surveyed.filter((anchor) => this.isOnThisFloor(anchor) && isOff(anchor)),
    );
    name("On one spot, so they count as one anchor", surveyed.filter(isTwin));
    if (heard.size)
      name(
        "Not in the recording, so check the address",
        surveyed.filter(({ bssid }) => !heard.has(bssid)),
      );
    if (surveyed.some(({ floor }) => floor !== null))
      name(
        "No floor given",
        surveyed.filter(({ floor }) => floor === null),
      );
    name(
      "No height given, which costs accuracy nearby",
      surveyed.filter(({ z }) => z === null),
    );
    return found;
  }
}

function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}

// Whether all places are close to their principal axis.
function areInLine(places) {
  const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
  const [x0, y0] = [0, 1].map((k) => mean(places.map((place) => place[k])));
  const centred = places.map(([x, y]) => [x - x0, y - y0]);
  const angle =
    Math.atan2(
      mean(centred.map(([x, y]) => 2 * x * y)),
      mean(centred.map(([x, y]) => x * x - y * y)),
    ) / 2;
  const reach = (turn) =>
    Math.max(...centred.map(([x, y]) => Math.abs(x * Math.cos(turn) + y * Math.sin(turn))));
  return reach(angle + Math.PI / 2) < Math.max(IN_LINE_M, IN_LINE_SHARE * reach(angle));
}
