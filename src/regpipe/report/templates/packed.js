// What report/packing.py packed, and how its numbers are written.
const ARRAYS = { i2: Int16Array, u4: Uint32Array, f4: Float32Array, f8: Float64Array };

async function inflate({ type, bytes }) {
  const compressed = new Blob([Uint8Array.from(atob(bytes), (c) => c.charCodeAt(0))]).stream();
  const response = new Response(compressed.pipeThrough(new DecompressionStream("deflate")));
  if (type === "json") return response.json();
  const planes = new Uint8Array(await response.arrayBuffer());
  const size = ARRAYS[type].BYTES_PER_ELEMENT;
  const count = planes.length / size;
  const whole = planes.map((_, at) => planes[(at % size) * count + Math.floor(at / size)]);
  return new ARRAYS[type](whole.buffer);
}

// A `drawing` stays packed until one of its groups is chosen.
async function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return Promise.all(value.map(unpack));
  if (value.bytes) return inflate(value);
  const part = async ([key, one]) => [key, key === "drawing" ? one : await unpack(one)];
  const parts = Object.fromEntries(await Promise.all(Object.entries(value).map(part)));
  return parts.codes ? Array.from(parts.codes, (code) => parts.words[code]) : parts;
}

function significant(value, digits) {
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "−∞";
  const [lead, power] = value.toExponential(digits - 1).split("e");
  const raised = [...String(+power)].map((c) => RAISED["0123456789-".indexOf(c)]).join("");
  const plain = power >= -3 && power < Math.max(6, digits);
  const decimals = Math.max(0, digits - 1 - power);
  const text = plain ? Number(`${lead}e${power}`).toFixed(decimals) : `${lead}×10${raised}`;
  return text.replace("-", "−");
}

// A value, its error and its limits all end at the error's second digit.
function rounded(value, error) {
  const size = (number) => Math.floor(Math.log10(Math.abs(number)));
  const place = size(error) - 1;
  const exact = error < 1e-14 * Math.abs(value); // the error is mere rounding
  if (exact || !Number.isFinite(place) || !Number.isFinite(value)) return significant(value, 4);
  if (place <= 0 && place >= -7) return value.toFixed(-place).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
  return significant(value, Math.min(15, Math.max(1, size(value) - place + 1)));
}

// One cell of a table. `part` is the column's `values`, `error`, `lower` or `upper`.
function cellOf(column, row, part = "values") {
  const value = column[part][row];
  if (column.text) return { text: value };
  if (Number.isNaN(value)) return { text: "" };
  const unrounded = column[part] instanceof Float32Array ? Number(value.toPrecision(7)) : value;
  const whole = column.count && Number.isInteger(value);
  return { text: whole ? String(value) : rounded(value, column.error?.[row]), value: String(unrounded) };
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function draw(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

const TONES = new Map([
  ...["fine", "selected"].map((word) => [word, "good"]),
  ...["doubtful", "unsuited", "no adequate fit", "warning"].map((word) => [word, "warn"]),
  ["failed", "bad"],
]);

function addBadge(parent, word) {
  add(parent, "span", { className: `badge ${TONES.get(word) ?? "plain"}`, textContent: word });
}
