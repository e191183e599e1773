"use strict";

// A table is copied as rows of {text, value}; `value` is a number's full precision.
const tableSources = new WeakMap();

function shownRows(table) {
  return [...table.querySelectorAll("tr:not(.remark)")].map((row) =>
    [...row.cells].map(({ textContent, dataset: { aside, value } }) => ({
      text: aside ? `${textContent} (${aside})` : textContent,
      value,
    })),
  );
}

function csvCell({ text, value }) {
  if (value !== undefined) return value;
  // A spreadsheet would run text that starts like a formula.
  const inert = /^\s*[=+\-@]|^[\t\r]/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

const LATEX = {
  "\\": "\\textbackslash{}", "~": "\\textasciitilde{}", "^": "\\textasciicircum{}",
  "<": "\\textless{}", ">": "\\textgreater{}", "|": "\\textbar{}", "[": "{[}", "]": "{]}",
  "*": "{*}", "±": "$\\pm$", "²": "$^2$", "χ": "$\\chi$", "ρ": "$\\rho$", "−": "$-$",
  "µ": "$\\mu$", "μ": "$\\mu$", "Ω": "$\\Omega$", "°": "$^\\circ$", "·": "$\\cdot$",
};
const RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻";
const LOWERED = "₀₁₂₃₄₅₆₇₈₉";
const plainDigits = (run, digits) => [...run].map((c) => "0123456789-"[digits.indexOf(c)]).join("");

function latexCell({ text, value }) {
  if (value === undefined) {
    return [...text]
      .map((c) => LATEX[c] ?? ("&%$#_{}".includes(c) ? `\\${c}` : c))
      .join("")
      .replace(new RegExp(`[${RAISED}]+`, "g"), (run) => `$^{${plainDigits(run, RAISED)}}$`)
      .replace(new RegExp(`[${LOWERED}]+`, "g"), (run) => `$_{${plainDigits(run, LOWERED)}}$`);
  }
  const math = text
    .replace(new RegExp(`[${RAISED}]+`), (run) => `^{${plainDigits(run, RAISED)}}`)
    .replace("×", "\\times ").replace("∞", "\\infty").replaceAll("−", "-").replaceAll(",", "{,}");
  return `$${math}$`;
}

const FORMATS = {
  csv: (rows) => rows.map((row) => `${row.map(csvCell).join(",")}\n`).join(""),
  latex(rows) {
    const [head, ...body] = rows.map((row) => `${row.map(latexCell).join(" & ")} \\\\`);
    const sides = rows[0].map((_, at) => (rows.some((row) => row[at].value) ? "r" : "l")).join("");
    const lines = [`\\begin{tabular}{${sides}}`, "\\hline", head, "\\hline", ...body, "\\hline"];
    return `${lines.join("\n")}\n\\end{tabular}\n`;
  },
};

function download(text, name, type) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

async function copy(button, text) {
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages that are served over plain http.
    download(text, "copied.txt", "text/plain");
    button.textContent = "Saved";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

function printFigure(svg) {
  const holder = document.getElementById("single-figure");
  const paper = document.createElement("style");
  const { width, height } = svg.viewBox.baseVal;
  paper.textContent = `@page { size: ${width}pt ${Math.ceil(height) + 1}pt; margin: 0; }`;
  // The figure itself moves, as a copy would refer to clip paths that are hidden with the page.
  const home = svg.parentNode;
  holder.append(paper, svg);
  document.body.classList.add("one-figure");
  const restore = () => {
    home.append(svg);
    holder.replaceChildren();
    document.body.classList.remove("one-figure");
  };
  addEventListener("afterprint", restore, { once: true });
  print();
}

function saveFigure(figure, format) {
  const svg = figure.querySelector("svg");
  if (format === "pdf") printFigure(svg);
  else download(new XMLSerializer().serializeToString(svg), figure.dataset.name, "image/svg+xml");
}

function unfoldAll(button) {
  const open = button.getAttribute("aria-pressed") !== "true";
  for (const part of document.querySelectorAll("details")) part.open = open;
  button.setAttribute("aria-pressed", open);
  button.textContent = open ? "Fold everything" : "Unfold everything";
}

// From the source, since a folded part has no rendered text.
function textOf(selector) {
  const flowed = (part) => part.textContent.replace(/\s+/g, " ").trim();
  const parts = [...document.querySelectorAll(selector)];
  return parts.map((part) => (part.matches("pre") ? part.textContent : flowed(part))).join("\n\n");
}

function reveal(hash) {
  let part = document.getElementById(hash.slice(1));
  for (; part; part = part.parentElement) if (part.matches("details")) part.open = true;
}

document.addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  if (link) reveal(link.hash);
  const button = target.closest("button");
  if (!button) return;
  const { copy: format, copyText, save, unfold } = button.dataset;
  if (format) {
    const table = button.closest(".table").querySelector("table");
    copy(button, FORMATS[format]((tableSources.get(table) ?? shownRows)(table)));
  }
  if (copyText) copy(button, textOf(copyText));
  if (save) saveFigure(button.closest("figure"), save);
  if (unfold !== undefined) unfoldAll(button);
});
reveal(location.hash);
addEventListener("hashchange", () => reveal(location.hash));

// For browsers in which the print style sheet cannot open a folded part.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const part of folded) part.open = true;
  addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)), { once: true });
});
