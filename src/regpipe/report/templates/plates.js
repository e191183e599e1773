// The groups as wells, coloured by status or by a number.
const RAMP = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"]; // viridis
const EMPTY = "#e9ecf0";
// A sign goes with each colour, so that colour is never the only one.
const WELLS = new Map([
  ["fine", ["#8fd0bc", ""]], ["ok", ["#8fd0bc", ""]], ["not tried", [GREY, "–"]],
  ["unsuited", ["#7a5fb0", "?"]], ["no adequate fit", ["#7a5fb0", "?"]],
  ["doubtful", ["#b57600", "!"]], ["failed", ["#a63d00", "×"]],
]);
const PITCH = 24;

function shade(fraction) {
  const place = Math.min(Math.max(fraction, 0), 1) * (RAMP.length - 1);
  const at = Math.min(Math.floor(place), RAMP.length - 2);
  return `color-mix(in srgb, ${RAMP[at + 1]} ${(100 * (place - at)).toFixed(0)}%, ${RAMP[at]})`;
}

class PlateMap {
  constructor(root, layout, labels, choose) {
    Object.assign(this, { labels, wells: [], choice: root.querySelector("select"), key: root.querySelector(".key") });
    root.hidden = false;
    const names = new Set(layout.plate.filter((_, row) => layout.row[row] >= 0));
    const plates = new Map([...names].sort(COLLATOR.compare).map((name) => [name, this.addPlate(root, name, layout)]));
    layout.row.forEach((line, row) => {
      if (line < 0) return;
      const places = plates.get(layout.plate[row]);
      const circle = places[line][layout.column[row]];
      const [x, y] = ["cx", "cy"].map((name) => Number(circle.getAttribute(name)));
      circle.setAttribute("r", 10.5);
      circle.dataset.row = row;
      const sign = draw(circle.parentNode, "text", { x, y: y + 5, "font-size": 15, "font-weight": "bold", fill: "#fff" });
      this.wells.push({ row, circle, sign, tip: draw(circle, "title") });
    });
    root.addEventListener("click", ({ target }) => target.dataset.row && choose(Number(target.dataset.row)));
  }

  // Returns an empty well for each row and column.
  addPlate(root, name, { rowNames, width }) {
    const holder = add(root.querySelector(".plates"), "div", { className: width > 12 ? "dense" : "" });
    if (name) add(holder, "h5", { textContent: name });
    const viewBox = `0 0 ${(Math.max(width, 12) + 1) * PITCH} ${(rowNames.length + 0.85) * PITCH}`;
    const svg = draw(holder, "svg", { viewBox, "font-size": 12, "text-anchor": "middle", fill: SLATE, role: "img", "aria-label": `Plate map ${name}` });
    const across = Array.from({ length: width }, (_, column) => (column + 1.5) * PITCH);
    across.forEach((x, column) => draw(svg, "text", { x, y: 0.55 * PITCH }, column + 1));
    return rowNames.map((letter, line) => {
      const cy = (line + 1.3) * PITCH;
      draw(svg, "text", { x: PITCH / 2, y: cy + 4 }, letter);
      return across.map((cx) => draw(svg, "circle", { cx, cy, r: 3, fill: EMPTY }));
    });
  }

  // `statuses` has a word for each row.
  colour(columns, statuses, title) {
    const numbers = columns.filter((column) => !column.text && !column.hidden && !column.count);
    const column = numbers.find((one) => one.title === title);
    setOptions(this.choice, [["", "Status"], ...numbers.map((one) => [one.title, one.title])], column?.title ?? "");
    this.key.replaceChildren();
    const fill = column ? this.ramp(column, statuses) : (row) => WELLS.get(statuses[row])[0];
    for (const status of new Set(statuses)) {
      const [background, textContent] = WELLS.get(status);
      if (column && !textContent) continue;
      add(this.key, "i", { textContent }).style.background = column ? GREY : background;
      add(this.key, "span", { textContent: status });
    }
    for (const { row, circle, sign, tip } of this.wells) {
      circle.style.fill = fill(row);
      sign.textContent = WELLS.get(statuses[row])[1];
      tip.textContent = [this.labels[row], statuses[row], column && cellOf(column, row).text].filter(Boolean).join(" · ");
    }
  }

  // The sound groups set the scale, which one wild fit then cannot flatten. The others are grey.
  ramp({ values }, statuses) {
    const known = (row) => Number.isFinite(values[row]);
    const sound = (row) => known(row) && !["doubtful", "failed", "unsuited"].includes(statuses[row]);
    const shown = statuses.some((_, row) => sound(row)) ? sound : known;
    const sorted = values.filter((_, row) => shown(row)).sort();
    const cut = Math.floor(sorted.length / 50);
    const [low, high] = [sorted[cut], sorted.at(-1 - cut)];
    if (!sorted.length) return () => GREY;
    const end = (value, sign) => ({ textContent: (cut ? sign : "") + rounded(value, (high - low) / 10) });
    add(this.key, "span", end(low, "≤ "));
    add(this.key, "i", { className: "ramp" }).style.background = `linear-gradient(to right, ${RAMP})`;
    add(this.key, "span", end(high, "≥ "));
    return (row) => (shown(row) ? shade(high > low ? (values[row] - low) / (high - low) : 0.5) : GREY);
  }

  mark(rows, chosen) {
    const matching = new Set(rows);
    for (const { row, circle } of this.wells) {
      circle.classList.toggle("dimmed", !matching.has(row));
      circle.classList.toggle("chosen", row === chosen);
    }
  }
}
