// The table of groups. One state says what it, the plate map and the chosen group show, and is kept
// in the browser's history. The controls are set from it, so that they always match.
const PAGE = 25;
const MOST_PRINTED = 1000;
const COLLATOR = new Intl.Collator("en", { numeric: true });
const START = { sheet: 0, tag: "", search: "", sort: -1, direction: 1, page: 0, chosen: -1, colour: "" };

function setOptions(select, options, value) {
  select.replaceChildren(...options.map(([key, text]) => new Option(text, key)));
  select.value = value;
}

function ordered(rows, { values, text }, direction) {
  if (text) return rows.sort((a, b) => direction * COLLATOR.compare(values[a], values[b]));
  const missing = (row) => Number.isNaN(values[row]);
  return rows.sort((a, b) => missing(a) - missing(b) || direction * (values[a] - values[b]) || 0);
}

// The rows that have each status, verdict or finding.
function tagged(columns) {
  const tags = new Map();
  for (const { values } of columns.filter((column) => column.tags)) {
    values.forEach((words, row) => {
      for (const tag of words.split(", ").filter(Boolean)) tags.set(tag, (tags.get(tag) ?? new Set()).add(row));
    });
  }
  return tags;
}

// Every word must be found: in labels, statuses and findings, or where that finds nothing, in reasons too.
function searched(rows, columns, search) {
  const words = search.toLowerCase().replaceAll("_", " ").split(/[\s,]+/).filter(Boolean);
  const matching = (texts) => rows.filter((row) => {
    const line = texts.map(({ values }) => values[row]).join(" ").toLowerCase();
    return words.every((word) => line.includes(word));
  });
  if (!words.length) return rows;
  const texts = columns.filter((column) => column.text);
  const found = matching(texts.filter((column) => !column.long && !column.hidden));
  return found.length ? found : matching(texts);
}

class GroupBrowser {
  constructor(root, data) {
    Object.assign(this, data, { box: root.querySelector(".rows") });
    [this.table, this.choice, this.only, this.search, this.place, this.leftOut] = [
      "table", "[name=sheet]", "[name=tag]", "input", "output", ".left-out",
    ].map((part) => this.box.querySelector(part));
    this.turns = [...this.box.querySelectorAll("[data-turn]")];
    this.panel = new GroupPanel(root.querySelector(".group"), data);
    this.map = data.plates && new PlateMap(root.querySelector(".plate-map"), data.plates, data.groups, (row) => this.choose(row));
    const labels = { title: "Group", text: true, values: data.groups };
    for (const sheet of this.sheets) {
      const columns = [labels, ...sheet.columns];
      Object.assign(sheet, { columns, tags: tagged(columns) });
    }
    tableSources.set(this.table, () => this.copy());
    this.listen();
    this.restore();
  }

  listen() {
    const anew = { page: 0, chosen: -1 };
    this.choice.addEventListener("change", () => this.change({ sheet: this.choice.selectedIndex, sort: -1, page: 0 }));
    this.only.addEventListener("change", () => this.change({ ...anew, tag: this.only.value }));
    this.search.addEventListener("input", () => this.change({ ...anew, search: this.search.value }));
    this.map?.choice.addEventListener("change", () => this.change({ colour: this.map.choice.value }));
    for (const button of this.turns) {
      button.addEventListener("click", () => this.change({ page: this.state.page + Number(button.dataset.turn) }));
    }
    this.table.addEventListener("click", ({ target }) => {
      const [row, column] = [target.closest("[data-row]"), target.closest("[data-column]")];
      if (row) this.choose(Number(row.dataset.row));
      if (column) this.sortBy(Number(column.dataset.column));
    });
    this.table.addEventListener("keydown", (event) => this.step(event));
    for (const link of document.querySelectorAll(`a[href="#${this.box.id}"]`)) this.follow(link);
    addEventListener("popstate", () => this.restore());
    addEventListener("beforeprint", () => this.showRows(0, MOST_PRINTED));
    addEventListener("afterprint", () => this.showPage());
  }

  // A count leads to its rows, unless its fit had no room in the report.
  follow(link) {
    const { fit, tag } = link.dataset;
    const sheet = fit ? this.sheets.findIndex((one) => one.fit === fit) : 0;
    if (sheet < 0) link.replaceWith(link.textContent);
    link.addEventListener("click", (event) => {
      event.preventDefault();
      history.pushState(history.state, "", link.hash);
      this.change({ ...START, colour: this.state.colour, sheet, tag });
      for (let part = this.box; (part = part.parentNode.closest?.("details")); ) part.open = true;
      this.box.scrollIntoView();
    });
  }

  restore() {
    // Following a plain link gives no state, and leaves the table as it is.
    this.change(history.state?.[this.box.id] ?? this.state ?? START);
  }

  sortBy(sort) {
    this.change({ sort, direction: sort === this.state.sort ? -this.state.direction : 1, page: 0 });
    this.table.querySelector(`[data-column="${sort}"]`).focus();
  }

  async choose(chosen) {
    const place = this.rows.indexOf(chosen);
    const focused = this.table.contains(document.activeElement);
    this.change(place < 0 ? { chosen } : { chosen, page: Math.floor(place / PAGE) });
    if (focused) this.table.querySelector("[aria-current] button")?.focus({ preventScroll: true });
    await this.drawn;
    this.panel.figure.scrollIntoView({ block: "nearest" });
  }

  step(event) {
    const next = this.rows[this.rows.indexOf(this.chosen) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (next === undefined) return;
    event.preventDefault();
    this.choose(next);
    this.table.querySelector("[aria-current]").scrollIntoView({ block: "nearest" });
  }

  change(changes) {
    const state = (this.state = { ...this.state, ...changes });
    // The history may be that of an earlier report at the same address.
    this.sheet = this.sheets[state.sheet] ?? this.sheets[(state.sheet = 0)];
    const { columns, tags } = this.sheet;
    if (!tags.has(state.tag)) state.tag = "";
    this.rows = searched([...(tags.get(state.tag) ?? this.groups.keys())], columns, state.search);
    if (columns[state.sort]) ordered(this.rows, columns[state.sort], state.direction);
    state.page = Math.max(0, Math.min(state.page, Math.ceil(this.rows.length / PAGE) - 1));
    this.chosen = state.chosen in this.groups ? state.chosen : (this.rows[0] ?? this.chosen ?? 0);
    this.show();
    history.replaceState({ ...history.state, [this.box.id]: state }, "");
  }

  show() {
    const { sheet, tag, search, colour } = this.state;
    const counted = [...this.sheet.tags].map(([word, rows]) => [word, `${word} (${rows.size.toLocaleString("en")})`]);
    setOptions(this.choice, this.sheets.map(({ title }, at) => [at, title]), sheet);
    setOptions(this.only, [["", "all groups"], ...counted], tag);
    if (this.search.value !== search) this.search.value = search;
    this.showPage();
    const fits = this.sheet.findings ? this.sheet : this.sheets[0];
    this.drawn = this.panel.show(this.groups[this.chosen], fits, this.chosen);
    const colouring = `${sheet} ${colour}`;
    if (this.coloured !== colouring) this.map?.colour(this.sheet.columns, fits.columns[1].values, colour);
    this.coloured = colouring;
    this.map?.mark(this.rows, this.chosen);
  }

  showPage() {
    const first = this.state.page * PAGE;
    const [from, to, all] = [first + 1, Math.min(first + PAGE, this.rows.length), this.rows.length];
    const text = (count) => count.toLocaleString("en");
    this.place.value = all ? `${text(from)}–${text(to)} of ${text(all)}` : "No group matches";
    this.turns[0].disabled = first === 0;
    this.turns[1].disabled = to === all;
    this.showRows(first, PAGE);
  }

  showRows(first, count) {
    const rows = this.rows.slice(first, first + count);
    const shown = this.sheet.columns.filter((column) => !column.hidden && (!column.text || column.values.some(Boolean)));
    const [head, body] = ["thead", "tbody"].map((tag) => document.createElement(tag));
    const headings = add(head, "tr");
    for (const column of shown) this.addHeading(headings, column);
    for (const row of rows) this.addRow(add(body, "tr"), shown, row);
    this.table.replaceChildren(head, body);
    const [printed, missing] = [rows.length, this.total - rows.length].map((n) => n.toLocaleString("en"));
    this.leftOut.textContent = rows.length === this.total ? ""
      : `This print lists ${printed} of the groups and leaves out ${missing}. The files in tables/ have every row.`;
  }

  addHeading(line, column) {
    const at = this.sheet.columns.indexOf(column);
    const cell = add(line, "th", { scope: "col", className: column.text ? "" : "num" });
    add(cell, "button", { type: "button", textContent: column.title }).dataset.column = at;
    if (at === this.state.sort) cell.setAttribute("aria-sort", this.state.direction > 0 ? "ascending" : "descending");
    if (column.error) add(line, "th", { scope: "col", className: "num", textContent: "±", title: "One standard error" });
  }

  addRow(line, [labels, ...columns], row) {
    line.dataset.row = row;
    if (row === this.chosen) line.setAttribute("aria-current", "true");
    add(add(line, "td"), "button", { type: "button", textContent: labels.values[row] });
    for (const column of columns) {
      const cell = add(line, "td", { className: column.long ? "long" : column.text ? "" : "num" });
      const { text } = cellOf(column, row);
      if (column.tags && TONES.has(text)) addBadge(cell, text);
      else cell.textContent = column.long ? text.replaceAll("`", "") : text;
      if (column.error) add(line, "td", { className: "num", textContent: cellOf(column, row, "error").text });
    }
  }

  // Every row that matches, with the columns and limits that the page leaves out.
  copy() {
    const parts = { values: "", error: " std. error", lower: ` ${this.level} lower`, upper: ` ${this.level} upper` };
    const columns = this.sheet.columns.flatMap((one) => Object.keys(parts).filter((part) => one[part]).map((part) => [one, part]));
    return [
      columns.map(([{ title }, part]) => ({ text: title + parts[part] })),
      ...this.rows.map((row) => columns.map(([column, part]) => cellOf(column, row, part))),
    ];
  }
}

for (const root of document.querySelectorAll(".browser")) {
  unpack(JSON.parse(root.querySelector("script").textContent)).then((data) => new GroupBrowser(root, data));
}
