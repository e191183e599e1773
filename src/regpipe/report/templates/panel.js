// The chosen group: its picture, its values with their intervals, and its findings in words.
class GroupPanel {
  constructor(root, { name, level, response }) {
    Object.assign(this, { root, name, level, response });
    [this.figure, this.heading, this.table, this.notices] = ["figure", "h4", "table", ".notices"].map(
      (part) => root.querySelector(part),
    );
  }

  show(label, sheet, row) {
    const word = (title) => sheet.columns.find((column) => column.title === title && column.text).values[row];
    this.heading.textContent = /^\d+$/.test(label) ? `Group ${label}` : label;
    addBadge(this.heading, word("Status"));
    add(this.heading, "span", { className: "quiet", textContent: word("Fit") });
    this.figure.dataset.name = `${[this.name, word("Fit"), label].join("-").replace(/[^\p{L}\p{N}-]+/gu, "_")}.svg`;
    this.showValues(sheet.columns.filter((one) => one.parameter && !Number.isNaN(one.values[row])), row);
    this.notices.replaceChildren();
    if (word("Reason")) this.addNotice(["doubtful", "failed"].includes(word("Status")) ? word("Status") : word("Verdict"), word("Reason"));
    const { row: rows, level, message, remedy } = sheet.findings;
    rows.forEach((own, at) => own === row && this.addNotice(level[at], message[at], remedy[at]));
    return this.showPicture(sheet, row);
  }

  showValues(columns, row) {
    this.table.closest(".table").hidden = !columns.length;
    this.table.replaceChildren();
    const head = add(add(this.table, "thead"), "tr");
    const titles = ["Parameter", "Estimate", "Std. error", `${this.level} lower`, `${this.level} upper`];
    titles.forEach((textContent, at) => add(head, "th", { scope: "col", className: at ? "num" : "", textContent }));
    for (const column of columns) {
      const line = add(add(this.table, "tbody"), "tr");
      add(line, "td", { textContent: column.title });
      for (const part of ["values", "error", "lower", "upper"]) {
        const { text, value } = cellOf(column, row, part);
        const cell = add(line, "td", { className: "num", textContent: text });
        if (value) cell.dataset.value = value;
      }
    }
  }

  addNotice(level, message, remedy = "") {
    const item = add(this.notices, "li");
    addBadge(item, level);
    const paragraph = add(item, "p");
    for (const [sentence, className] of [[`${message} `, ""], [remedy, "remedy"]]) {
      const span = add(paragraph, "span", { className });
      sentence.split(/`([^`]+)`/).forEach((textContent, at) => add(span, at % 2 ? "code" : "span", { textContent }));
    }
  }

  async showPicture(sheet, row) {
    const batch = sheet.sketches?.find(({ rows }) => rows.includes(row));
    const wanted = (this.wanted = batch && sketchOf(batch, batch.rows.indexOf(row)));
    const sketch = await wanted;
    if (wanted !== this.wanted) return; // another was chosen meanwhile
    const [holder, caption, tools] = this.figure.querySelectorAll("[role=img], figcaption > span");
    holder.replaceChildren();
    tools.hidden = !sketch;
    if (!sketch) {
      caption.textContent = sheet.sketches ? "There is no fit to draw." : "The report has no room for pictures of this fit.";
      return;
    }
    drawSketch(holder, sketch, this.response, this.level);
    const { x, flagged, limit } = sketch.points;
    const count = sheet.columns.find(({ title, count }) => count && title === "Points").values[row];
    caption.textContent = [
      x.length < count ? `${x.length} of the ${count.toLocaleString("en")} points are drawn.` : "",
      flagged.some(Boolean) ? "Rings mark outlying or influential points." : "",
      limit.some(Boolean) ? "A triangle is a limit." : "",
      hasResiduals(sketch) ? "The residuals should show no pattern." : "There is no fit to draw.",
    ].join(" ");
  }
}
