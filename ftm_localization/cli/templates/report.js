// Makes the report's maps zoom, and ties each AP's marks to its row in the table.

const CLOSE_VIEW_M = 30,
  DETAILS_GAP_PX = 14;
const details = document.getElementById("details");
const [header, ...tableRows] = document.getElementById("aps").rows;
const rows = new Map(tableRows.map((row) => [row.dataset.ap, row]));
const views = new Map();

function showDetails(mark) {
  document.querySelector(".pointed")?.classList.remove("pointed");
  details.hidden = !mark;
  if (!mark) return;
  mark.classList.add("pointed");
  const make = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const row = rows.get(mark.dataset.ap),
    [name, ...cells] = row.cells,
    list = make("dl", "");
  for (const cell of cells.filter((cell) => cell.textContent.trim()))
    list.append(make("dt", header.cells[cell.cellIndex].textContent), make("dd", cell.textContent));
  details.replaceChildren(make("b", name.textContent), make("p", row.dataset.note), list);

  const { x, top, bottom } = mark.querySelector("use").getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = details;
  const fitsBelow = bottom + DETAILS_GAP_PX + height < innerHeight || top < height;
  const rightmost = document.documentElement.clientWidth - width;
  details.style.left = `${scrollX + Math.max(0, Math.min(x - width / 2, rightmost))}px`;
  const y = fitsBelow ? bottom + DETAILS_GAP_PX : top - DETAILS_GAP_PX - height;
  details.style.top = `${scrollY + y}px`;
}

// Go to the AP on its map, or to its row if it has no place.
function reveal(bssid) {
  const mark = [...document.querySelectorAll(".main .ap")].find(
    (mark) => mark.dataset.ap === bssid,
  );
  if (!mark) return rows.get(bssid).scrollIntoView({ block: "center" });
  const view = views.get(mark.closest(".viewport"));
  view.show(markPoint(mark), Math.max(1, view.whole.width / CLOSE_VIEW_M));
  view.element.scrollIntoView({ block: "center" });
  showDetails(mark);
}

for (const element of document.querySelectorAll(".viewport")) {
  const view = new Viewport(element, { pageScrolls: true });
  view.metresPerUnit = 1;
  view.onClick = (_, target) => showDetails(target.closest("[data-ap]"));
  element.onpointermove = ({ target }) => showDetails(target.closest("[data-ap]"));
  element.onmouseleave = element.onwheel = () => showDetails(null);
  views.set(element, view);
}
for (const link of document.querySelectorAll("button[data-ap], tr[data-ap]"))
  link.onclick = () => getSelection().isCollapsed && reveal(link.dataset.ap);
