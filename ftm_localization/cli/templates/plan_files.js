// The two files that the page saves and loads again: the anchors, and the plan's map_server YAML.
// It reads them only much as it writes them. `ftm plan` itself reads them in any form.

class Refusal extends Error {}

const ANCHOR_COLUMNS = ["bssid", "x", "y", "z", "floor", "name", "guess"];
const OCCUPANCY_DEFAULTS = {
  mode: "trinary",
  negate: "0",
  occupied_thresh: "0.65",
  free_thresh: "0.25",
};
const LIKE_A_FORMULA = /^'*[=+\-@\t\r]/;
const MAC_ADDRESS =
  /^([0-9a-f]{1,2}([:\- ][0-9a-f]{1,2}){5}|[0-9a-f]{4}([.\-][0-9a-f]{4}){2}|[0-9a-f]{12})$/;
// Another radio's name for a beacon, such as 1A01 or an EUI-64, but not a mistyped address.
const BEACON_NAME = /^(?![0-9a-f]{11,13}$)(\w{1,32}(-\w+){0,2}|\w\w([:-]\w\w){7})$/i;

// A 48-bit address in its one spelling, or null for any other text.
function macAddress(text) {
  const spelled = text.trim().toLowerCase();
  if (!MAC_ADDRESS.test(spelled)) return null;
  const digits = spelled
    .split(/[:\-. ]/)
    .map((group) => group.padStart(2, "0"))
    .join("");
  return digits.match(/../g).join(":");
}

function anchorsToCsv(anchors) {
  const used = (key) => anchors.some((anchor) => ![null, "", false].includes(anchor[key]));
  const columns = ANCHOR_COLUMNS.filter((key) => ["x", "y", "z"].includes(key) || used(key));
  const rows = anchors.map(({ bssid, place, z, floor, name, guess }) => {
    const [x, y] = place?.map((metres) => metres.toFixed(3)) ?? [];
    const cells = { bssid: textCell(bssid), x, y, z, floor, name: textCell(name), guess: +guess };
    return columns.map((key) => cells[key]);
  });
  return [columns, ...rows].map((cells) => `${cells.join(",")}\n`).join("");
}

// Text that no spreadsheet runs as a formula.
function textCell(text) {
  const inert = LIKE_A_FORMULA.test(text) ? `'${text}` : text;
  return /[,;\t"\r\n#]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function anchorsFromCsv(text) {
  const [header = [], ...rows] = csvRows(text);
  const columns = header.map((cell) => cell.toLowerCase());
  const known = columns.every((key) => ANCHOR_COLUMNS.includes(key));
  if (!known || !["bssid", "x", "y"].every((key) => columns.includes(key)))
    throw new Refusal(
      "its columns are not those that this page saves. Give it to ftm plan --anchors.",
    );
  const seen = new Set();
  return rows.map((cells) => {
    const row = Object.fromEntries(columns.map((key, k) => [key, cells[k]]));
    const bssid = macAddress(row.bssid ?? "") ?? row.bssid;
    const [x, y, z, floor, guess] = ["x", "y", "z", "floor", "guess"].map((key) =>
      numberFrom(row[key], key),
    );
    if (!bssid || cells.length > columns.length || (x === null) !== (y === null) || floor % 1)
      throw new Refusal(`the row “${cells.join(",")}” is not an anchor.`);
    if (seen.has(bssid)) throw new Refusal(`${bssid} is listed twice.`);
    seen.add(bssid);
    return {
      bssid,
      place: x === null ? null : [x, y],
      z,
      floor,
      name: row.name ?? "",
      guess: Boolean(guess),
    };
  });
}

function csvRows(text) {
  if (text.includes("\ufffd")) throw new Refusal("it is not UTF-8 text.");
  const table = text.replace(/^(\s*#.*\n)+/, ""),
    delimiter = table.match(/[,;\t]/)?.[0] ?? ",";
  const cell = new RegExp(
    `(?:"((?:[^"]|"")*)"|([^${delimiter}\\r\\n]*))(${delimiter}|\\r\\n?|\\n|$)`,
    "g",
  );
  const rows = [[]];
  for (const [, quoted, plain, end] of table.matchAll(cell)) {
    const value = (quoted?.replaceAll('""', '"') ?? plain).trim();
    rows.at(-1).push(LIKE_A_FORMULA.test(value) ? value.replace(/^'/, "") : value);
    if (end !== delimiter) rows.push([]);
  }
  return rows.filter((cells) => cells.some(Boolean));
}

// A number, or null for none. "1,234" is refused, as its comma could mark thousands.
function numberFrom(text, what) {
  if (!text) return null;
  const value = /^[-+]?[1-9]\d{0,2},\d{3}$/.test(text) ? NaN : Number(text.replace(",", "."));
  if (!Number.isFinite(value)) throw new Refusal(`${what} “${text}” is not a plain number.`);
  return value;
}

function planToYaml({ frame, floor, keys }) {
  const quoted = (text) => (/^[\w.]+$/.test(text) ? text : JSON.stringify(text));
  const { image, ...occupancy } = { ...OCCUPANCY_DEFAULTS, ...keys };
  return [
    `image: ${JSON.stringify(image)}`,
    `resolution: ${frame.resolution}`,
    `origin: [${frame.origin.map((value) => +value.toFixed(9)).join(", ")}]`,
    ...Object.entries(occupancy).map(([key, value]) => `${key}: ${quoted(value)}`),
    ...(floor === null ? [] : [`floor: ${floor}`]),
    "",
  ].join("\n");
}

function planFromYaml(text, pictureName) {
  const entry = {};
  for (const [, key, value] of text.matchAll(
    /^(\w+):[ \t]*("(?:[^"\\\n]|\\["\\])*"|'.*'|.*?)(?:\s+#.*)?\s*$/gm,
  ))
    entry[key] = /^["']/.test(value) ? value.slice(1, -1).replace(/\\(["\\])/g, "$1") : value;
  const resolution = numberFrom(entry.resolution, "resolution"),
    floor = numberFrom(entry.floor, "floor");
  const origin = entry.origin?.match(/[^[\],\s]+/g)?.map((cell) => numberFrom(cell, "origin"));
  if (!entry.image || !(resolution > 0) || origin?.length !== 3 || floor % 1)
    throw new Refusal(
      "it needs an image, a resolution and an origin: [x, y, yaw], each on one line.",
    );
  if (entry.image.split("/").at(-1) !== pictureName)
    throw new Refusal(`it is for the picture ${entry.image}, and this page shows ${pictureName}.`);
  const kept = ["image", ...Object.keys(OCCUPANCY_DEFAULTS)].filter((key) => entry[key]);
  return {
    frame: { resolution, origin },
    floor,
    keys: Object.fromEntries(kept.map((key) => [key, entry[key]])),
  };
}
