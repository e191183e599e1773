
// The table of groups. Its columns arrive as packed arrays, and one page at a time is laid out.
const PAGE = 25;
const ARRAYS = { u1: Uint8Array, u4: Uint32Array, f4: Float32Array, f8: Float64Array };
const TONES = { selected: "good", doubtful: "warn", failed: "bad" };

function unpack(column) {
  if (!column.values) {
    const bytes = Uint8Array.from(atob(column.bytes), (c) => c.charCodeAt(0));
    const array = new ARRAYS[column.type](bytes.buffer);
    column.values = column.words ? Array.from(array, (code) => column.words[code]) : array;
  }
  return column;
}

function significant(value, digits) {
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "−∞";
  const [lead, power] = value.toExponential(digits - 1).split("e");
  const raised = [...String(+power)].map((c) => RAISED["0123456789-".indexOf(c)]).join("");
  const plain = power >= -3 && power < Math.max(6, digits);
  const text = plain ? value.toFixed(Math.max(0, digits - 1 - power)) : `${lead}×10${raised}`;
  return text.replace("-", "−");
}

function numberText(columns, at, row) {
  const { values, count, estimate, error } = columns[at];
  if (count) return String(values[row]);
  if (!estimate && !error) return significant(values[row], 4);
  // An estimate and its error, which follows it, end at the error's second digit.
  const size = (value) => Math.floor(Math.log10(Math.abs(value)));
  const place = size(columns[estimate ? at + 1 : at].values[row]) - 1;
  if (!Number.isFinite(place)) return significant(values[row], 4);
  if (place <= 0 && place >= -7) return values[row].toFixed(-place).replace("-", "−");
  return significant(values[row], Math.min(15, Math.max(1, size(values[row]) - place + 1)));
}

function cellsOf(columns, row) {
  return columns.map(({ values, words, type }, at) => {
    const value = values[row];
    if (words) return { text: value };
    if (Number.isNaN(value)) return { text: "" };
    const unrounded = type === "f4" ? Number(value.toPrecision(7)) : value;
    return { text: numberText(columns, at, row), value: String(unrounded) };
  });
}

function ordered(rows, { values, words }, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  if (words) return rows.sort((a, b) => direction * collator.compare(values[a], values[b]));
  const missing = (row) => Number.isNaN(values[row]);
  return rows.sort((a, b) => missing(a) - missing(b) || direction * (values[a] - values[b]) || 0);
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

class GroupTable {
  constructor(root) {
    Object.assign(this, JSON.parse(root.querySelector("script").textContent));
    [this.table, this.choice, this.search, this.place] = ["table", "select", "input", "output"].map(
      (tag) => root.querySelector(tag),
    );
    [this.previous, this.next] = root.querySelectorAll("[data-turn]");
    for (const sheet of this.sheets) add(this.choice, "option", { textContent: sheet.title });
    this.choice.addEventListener("change", () => this.chooseSheet());
    this.search.addEventListener("input", () => this.chooseRows());
    for (const button of [this.previous, this.next]) {
      button.addEventListener("click", () => this.show(this.page + Number(button.dataset.turn)));
    }
    tableSources.set(this.table, () => [
      this.columns.map(({ title }) => ({ text: title })),
      ...this.rows.map((row) => cellsOf(this.columns, row)),
    ]);
    this.chooseSheet();
  }

  chooseSheet() {
    const labels = { title: "Group", words: this.groups, values: this.groups };
    this.columns = [labels, ...this.sheets[this.choice.selectedIndex].columns.map(unpack)];
    this.sorting = null;
    this.table.replaceChildren();
    const head = add(add(this.table, "thead"), "tr");
    for (const column of this.columns) {
      const cell = add(head, "th", { scope: "col", className: column.words ? "" : "num" });
      const button = add(cell, "button", { type: "button", textContent: column.title });
      button.addEventListener("click", () => this.sortBy(column, cell));
    }
    this.body = add(this.table, "tbody");
    this.chooseRows();
  }

  sortBy(column, cell) {
    const direction = this.sorting?.column === column ? -this.sorting.direction : 1;
    this.sorting = { column, direction };
    for (const other of cell.parentNode.cells) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    this.chooseRows();
  }

  chooseRows() {
    const wanted = this.search.value.trim().toLowerCase();
    const texts = this.columns.filter((column) => column.words);
    const matches = (row) => texts.some(({ values }) => values[row].toLowerCase().includes(wanted));
    this.rows = [...this.groups.keys()].filter(matches);
    if (this.sorting) ordered(this.rows, this.sorting.column, this.sorting.direction);
    this.show(0);
  }

  show(page) {
    const first = page * PAGE;
    const rows = this.rows.slice(first, first + PAGE);
    const [from, to, all] = [first + 1, first + rows.length, this.rows.length].map((count) =>
      count.toLocaleString("en"),
    );
    this.page = page;
    this.place.value = rows.length ? `${from}–${to} of ${all}` : "No group matches";
    this.previous.disabled = page === 0;
    this.next.disabled = first + PAGE >= this.rows.length;
    this.body.replaceChildren();
    for (const row of rows) this.showRow(add(this.body, "tr"), row);
  }

  showRow(line, row) {
    cellsOf(this.columns, row).forEach(({ text }, at) => {
      const { title, words, long } = this.columns[at];
      const cell = add(line, "td", { className: long ? "long" : words ? "" : "num" });
      const tone = words && ["Status", "Verdict"].includes(title) && TONES[text];
      if (tone) add(cell, "span", { className: `badge ${tone}`, textContent: text });
      else cell.textContent = text;
    });
  }
}

for (const root of document.querySelectorAll(".browser")) new GroupTable(root);
