// The survey page: what the user does changes the survey, and `draw` shows it.

const MAX_LABEL_LENGTH = 24,
  MAX_FILE_BYTES = 1 << 20;
const byId = (id) => document.getElementById(id);
const copyOf = (template, selector) =>
  byId(template).content.querySelector(selector).cloneNode(true);

const start = JSON.parse(byId("start").textContent);
const heard = new Map(start.heard.map((ap) => [ap.bssid, ap]));
const survey = new Survey(start.size, start.pictureName);
const view = new Viewport(byId("plan"), { pageScrolls: false });

let tool = null; // what a click on the plan does: "ruler", "origin" or "anchor"
let ruler = []; // up to two pixels
let chosen = null; // a BSSID

// ---- Showing ----

function draw() {
  drawAnchorList();
  drawAllButTheAnchorList();
}

// Leaves alone the fields that the user may be typing in.
function drawAllButTheAnchorList() {
  const { frame, floor, anchors } = survey.state;
  if (!frame) tool = "ruler";
  view.metresPerUnit = frame?.resolution;
  byId("plan").classList.toggle("aiming", tool !== null);
  drawMarks();
  drawHeardList();
  say(nextStep());

  const [width, height] = start.size.map((pixels) => (pixels * frame?.resolution).toFixed(1));
  byId("scale").textContent = frame
    ? `The picture covers ${width} × ${height} m.`
    : "A long wall or a dimension line is best.";
  byId("length-form").hidden = !(tool === "ruler" && ruler.length === 2);
  byId("floor").value = floor ?? "";
  byId("measure").ariaPressed = Boolean(frame) && tool === "ruler";
  byId("origin").ariaPressed = tool === "origin";
  for (const id of ["measure", "origin", "save-plan"]) byId(id).disabled = !frame;
  byId("save-anchors").disabled = !anchors.length;
  byId("undo").disabled = !survey.past.length;
  byId("redo").disabled = !survey.future.length;
  const item = (textContent) => Object.assign(document.createElement("li"), { textContent });
  byId("warnings").replaceChildren(...survey.warnings(heard).map(item));
}

function nextStep() {
  if (tool === "ruler" && ruler.length === 2)
    return "Type the length between the two points. You can still drag them.";
  if (tool === "ruler")
    return ruler.length
      ? "Click the second point."
      : "Click two points whose distance you know, far apart.";
  if (tool === "origin")
    return "Click where x = 0, y = 0 is to be. Use the same spot on every floor.";
  if (tool === "anchor") return `Click where ${survey.anchor(chosen)?.name || chosen} hangs.`;
  const choose = heard.size ? "Choose an AP from the list" : "Type an AP’s address";
  const placed = survey.state.anchors.length;
  return placed
    ? `${choose}, drag a dot to correct it, or save.`
    : `${choose}, then click where it hangs.`;
}

function say(text, isError = false) {
  byId("prompt").textContent = text;
  byId("prompt").classList.toggle("error", isError);
}

function drawMarks() {
  const { frame, anchors } = survey.state,
    marks = [];
  const add = (kind, pixel, data) => {
    const mark = copyOf("shapes", `.${kind}`);
    moveMark(mark, pixel);
    Object.assign(mark.dataset, data);
    marks.push(mark);
    return mark;
  };
  if (frame) {
    const axes = add("origin", survey.pixelOf([0, 0])).querySelector(".axes");
    axes.setAttribute("transform", `rotate(${(frame.origin[2] * 180) / Math.PI})`);
    const rank = (anchor) => survey.isOnThisFloor(anchor) + (anchor.bssid === chosen);
    for (const anchor of anchors.filter(({ place }) => place).sort((a, b) => rank(a) - rank(b))) {
      const mark = add("anchor", survey.pixelOf(anchor.place), { bssid: anchor.bssid });
      mark.classList.toggle("chosen", anchor.bssid === chosen);
      mark.classList.toggle("guess", anchor.guess);
      mark.classList.toggle("other-floor", !survey.isOnThisFloor(anchor));
      const label = survey.isOnThisFloor(anchor)
        ? anchor.name || anchor.bssid
        : `floor ${anchor.floor}`;
      mark.querySelector("text").textContent = [...label].slice(0, MAX_LABEL_LENGTH).join("");
    }
  }
  ruler.forEach((pixel, end) => add("ruler", pixel, { end }));
  byId("ruler-line").setAttribute("d", ruler.length === 2 ? `M${ruler[0]}L${ruler[1]}` : "");
  byId("marks").replaceChildren(...marks);
  view.draw();
}

function moveMark(mark, pixel) {
  mark.setAttribute("transform", `translate(${pixel})`);
}

function drawHeardList() {
  const bare = (text) => text.toLowerCase().replace(/[:\-. ]/g, ""),
    typed = bare(byId("address").value);
  const placed = new Set(
    survey.state.anchors.filter(({ place }) => place).map(({ bssid }) => bssid),
  );
  const left = start.heard.filter(({ bssid }) => !placed.has(bssid) && bare(bssid).includes(typed));
  const rows = left.map(({ bssid, ranges, nearestAtS }) => {
    const row = copyOf("heard-row", "button");
    row.querySelector("code").textContent = bssid;
    row.querySelector("small").textContent =
      `nearest at ${Math.floor(nearestAtS / 60)} min ${nearestAtS % 60} s`;
    row.title = `${ranges} ranges`;
    row.ariaPressed = tool === "anchor" && bssid === chosen;
    row.onclick = () => aim(bssid);
    return row;
  });
  byId("heard").replaceChildren(...rows);
  byId("heard-note").textContent = heard.size
    ? `Or choose from the ${heard.size} heard, in the order of the walk. Type to narrow the list.`
    : "The BSSID is on the AP’s label or admin page. For a list, give ftm plan a recording.";
}

function drawAnchorList() {
  const thisFloorFirst = (a, b) => survey.isOnThisFloor(b) - survey.isOnThisFloor(a);
  const rows = [...survey.state.anchors].sort(thisFloorFirst).map((anchor) => {
    const row = copyOf("anchor-row", "div"),
      { bssid, place, guess } = anchor;
    row.classList.toggle("chosen", bssid === chosen);
    row.querySelector("code").textContent = bssid;
    const where = place ? `${place.map((metres) => metres.toFixed(2)).join(", ")} m` : "not placed";
    row.querySelector("small").textContent = guess ? `a guess: ${where}` : where;
    row.querySelector(".pick").onclick = () => aim(bssid);
    row.querySelector(".remove").onclick = () => {
      survey.change(
        (state) => (state.anchors = state.anchors.filter((other) => other.bssid !== bssid)),
      );
      putToolDown();
    };
    for (const input of row.querySelectorAll("input")) {
      input.value = anchor[input.name] ?? "";
      onTyping(input, (value) => {
        survey.change(() => (survey.anchor(bssid)[input.name] = value), input);
        drawAllButTheAnchorList();
      });
    }
    return row;
  });
  byId("anchors").replaceChildren(...rows);
}

// Acts on each keystroke. A redraw as the field is left would swallow the click that leaves it.
function onTyping(input, take) {
  const number = () => (input.value === "" ? null : input.valueAsNumber);
  input.oninput = () =>
    input.checkValidity() && take(input.type === "number" ? number() : input.value.trim());
  input.onchange = () => input.reportValidity();
}

// ---- Doing ----

function takeTool(name) {
  tool = name;
  ruler = [];
  draw();
}

function putToolDown() {
  takeTool(null);
}

function aim(bssid) {
  if (!survey.state.frame)
    return say("Set the scale first: click two points whose distance you know.", true);
  const again = tool === "anchor" && chosen === bssid;
  chosen = bssid;
  takeTool(again ? null : "anchor");
}

function showChosenRow() {
  byId("anchors").querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}

view.onClick = (pixel, target) => {
  if (tool === "ruler") {
    if (target.closest(".ruler")) return;
    ruler = ruler.length === 1 ? [ruler[0], pixel] : [pixel];
    draw();
    return byId("length").focus();
  }
  if (tool === "origin") survey.setOrigin(pixel);
  else if (tool === "anchor") survey.put(chosen, pixel);
  else chosen = target.closest(".anchor")?.dataset.bssid ?? null;
  byId("address").value = "";
  putToolDown();
  showChosenRow();
};

view.onGrab = (target) => {
  const mark = target.closest(".mark");
  if (!mark) return null;
  const { bssid, end } = mark.dataset;
  if (!bssid) return { move: (pixel) => ((ruler[end] = pixel), drawMarks()), end: draw };
  return {
    move: (pixel) => moveMark(mark, pixel),
    end: () => {
      survey.put((chosen = bssid), markPoint(mark));
      draw();
    },
  };
};

byId("length-form").onsubmit = (event) => {
  event.preventDefault();
  if (distance(...ruler) < 1) return say("The two points are on one spot. Drag them apart.", true);
  survey.setScale(ruler, byId("length").valueAsNumber * byId("unit").value);
  putToolDown();
};

byId("address-form").onsubmit = (event) => {
  event.preventDefault();
  const typed = byId("address").value.trim(),
    listed = byId("heard").querySelectorAll("code");
  const isName = heard.size ? heard.has(typed) : BEACON_NAME.test(typed);
  const bssid =
    macAddress(typed) ?? (isName ? typed : listed.length === 1 && listed[0].textContent);
  if (bssid) aim(bssid);
  else say(`“${typed}” is not an address such as 02:00:00:00:00:0a.`, true);
};

byId("address").oninput = drawHeardList;
byId("measure").onclick = () => takeTool(tool === "ruler" ? null : "ruler");
byId("origin").onclick = () => takeTool(tool === "origin" ? null : "origin");
onTyping(byId("floor"), (floor) => {
  survey.setFloor(floor, byId("floor"));
  draw();
});
byId("undo").onclick = () => (survey.undo(), putToolDown());
byId("redo").onclick = () => (survey.redo(), putToolDown());

document.onkeydown = (event) => {
  if (event.key === "Escape") putToolDown();
  if (
    event.key.toLowerCase() === "z" &&
    (event.ctrlKey || event.metaKey) &&
    !event.target.matches("input")
  )
    byId(event.shiftKey ? "redo" : "undo").click();
};

// ---- Saving and loading ----

const anchorsText = () => anchorsToCsv(survey.state.anchors);
const planText = () => survey.state.frame && planToYaml(survey.state);
const onDisk = new Set(); // the texts that have been saved or loaded

function save(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  onDisk.add(text);
  const other = onDisk.has(anchorsText()) ? start.yamlName : "anchors.csv";
  say(`Saved ${name} to your downloads.${isAllSaved() ? "" : ` Save ${other} too.`}`);
}

function isAllSaved() {
  return onDisk.has(anchorsText()) && onDisk.has(planText());
}

async function load(files) {
  const read = { anchors: [] };
  for (const file of files) {
    try {
      if (file.size > MAX_FILE_BYTES) throw new Refusal("it is too large to be a survey.");
      const text = await file.text();
      if (/\.ya?ml$/i.test(file.name)) read.plan = planFromYaml(text, start.pictureName);
      else read.anchors.push(...anchorsFromCsv(text));
    } catch (error) {
      return say(`${file.name} was not loaded: ${error.message}`, true);
    }
  }
  survey.load(read);
  if (read.plan) onDisk.add(planText());
  onDisk.add(anchorsToCsv(read.anchors));
  putToolDown();
  if (!survey.state.frame)
    say(`To see the anchors, load ${start.yamlName} too, or click two points to set the scale.`);
}

byId("save-anchors").onclick = () => save("anchors.csv", anchorsText());
byId("save-plan").onclick = () => save(start.yamlName, planText());
byId("load").onclick = () => byId("files").click();
byId("files").onchange = async ({ target }) => {
  await load([...target.files]);
  target.value = "";
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) load([...event.dataTransfer.files]);
};
window.onbeforeunload = (event) => {
  if (!isAllSaved()) event.preventDefault();
};

survey.load(start);
survey.past = [];
onDisk.add(anchorsText()).add(planText());
draw();
