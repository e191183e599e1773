// Draws one group from the steps along its axes that regpipe/sketches.py describes. Sizes are in points.
const [STEPS, CONTROL, MISSING] = [1000, -110, -9999];
const POINTS = ["x", "y", "below", "above", "residual", "series", "limit", "flagged"];
const CURVES = ["x", "estimate", "lower", "upper", "newLower", "newUpper"];
const [INK, SLATE, GREY, RED] = ["#1f2933", "#4a5663", "#8793a0", "#d55e00"];
const COLOURS = ["#0072b2", RED, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK, "#882255"];
const [WIDTH, LINE, LETTER] = [418, 13, 6.4];

// The `at`th of `count` runs of differences, added up.
function run(array, at, count) {
  const length = array.length / count;
  let sum = 0;
  return Array.from(array.subarray(at * length, (at + 1) * length), (step) => (sum += step - 128));
}

async function sketchOf(batch, member) {
  const { ends, points, curves } = await (batch.unpacked ??= unpack(batch.drawing));
  const [groups, levels] = [batch.rows.length, batch.levels.length];
  const named = (names, read) => Object.fromEntries(names.map((name, at) => [name, read(at)]));
  const curve = (_, level) => {
    const read = (at) => run(curves, (at * groups + member) * levels + level, CURVES.length * groups * levels);
    const estimate = read(1);
    return named(CURVES, (at) => (at < 2 ? read(at) : read(at).map((step, k) => step + estimate[k])));
  };
  return {
    ...batch,
    ends: [0, 2, 4].map((at) => ends.slice(6 * member + at, 6 * member + at + 2)),
    points: named(POINTS, (at) => run(points, at * groups + member, POINTS.length * groups)),
    curves: batch.levels.map(curve),
  };
}

function evenTicks(low, high, most) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].find((multiple) => (high - low) / (multiple * unit) <= most) * unit;
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
}

function logTicks(low, high, most) {
  if (high - low < 1) return evenTicks(10 ** low, 10 ** high, Math.min(most, 4));
  const every = Math.ceil((high - low) / most);
  const powers = Array.from({ length: Math.ceil(high - low) + 2 }, (_, at) => Math.floor(low) + at);
  const multiples = 2 * (high - low) <= most ? [1, 3] : [1];
  return powers.filter((power) => power % every === 0).flatMap((power) => multiples.map((m) => m * 10 ** power));
}

// An axis that is short beside its values, as of timestamps, counts from a round number.
function fromOrigin([low, high], log, label) {
  if (log || Math.max(Math.abs(low), Math.abs(high)) <= 2e4 * (high - low)) return [[low, high], label];
  const unit = 10 ** Math.ceil(Math.log10(high - low));
  const origin = Number((Math.round(low / unit) * unit).toPrecision(15));
  return [[low - origin, high - origin], `${label} ${origin > 0 ? "−" : "+"} ${Math.abs(origin)}`];
}

// Each as [steps along the axis, text].
function ticks([low, high], log, most) {
  const text = (value) => {
    const size = Math.abs((value = Number(value.toPrecision(14))));
    return (size && (size < 1e-3 || size >= 1e6) ? value.toExponential() : String(value)).replace("+", "").replaceAll("-", "−");
  };
  return (log ? logTicks : evenTicks)(low, high, most)
    .map((value) => [(((log ? Math.log10(value) : value) - low) / (high - low)) * STEPS, text(value)])
    .filter(([steps]) => steps >= 0 && steps <= STEPS);
}

// Lines of at most `width`, broken between words where there are any.
function lines(text, width) {
  const most = Math.floor(width / LETTER);
  return text.match(new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S{${most}}`, "gu")) ?? [];
}

class Axes {
  constructor(svg, left, top, height, first) {
    Object.assign(this, { svg, left, top, height, first, width: WIDTH - left - 14 });
    const box = { x: left, y: top, width: this.width, height };
    // A nested picture clips what runs off it.
    this.inside = draw(svg, "svg", { ...box, viewBox: Object.values(box).join(" ") });
    this.rule(`M${left} ${top}v${height}h${this.width}`);
  }

  x = (steps) => +(this.left + ((steps - this.first) / (STEPS - this.first)) * this.width).toFixed(1);
  y = (steps) => +(this.top + (1 - steps / STEPS) * this.height).toFixed(1);
  rule = (d, parent = this.svg) => draw(parent, "path", { d, fill: "none", stroke: GREY, "stroke-width": 0.7 });

  side(marks, label) {
    for (const [steps, text] of marks) {
      this.rule(`M${this.left} ${this.y(steps)}h-3`);
      draw(this.svg, "text", { x: this.left - 6, y: this.y(steps) + 3.5, "text-anchor": "end", fill: SLATE }, text);
    }
    label.forEach((line, at) => {
      const transform = `translate(${LINE * (at + 1)} ${this.top + this.height / 2}) rotate(-90)`;
      draw(this.svg, "text", { transform, "text-anchor": "middle" }, line);
    });
  }

  foot(marks, label) {
    const bottom = this.top + this.height;
    for (const [steps, text] of marks) {
      this.rule(`M${this.x(steps)} ${bottom}v3`);
      const room = this.x(steps) + (text.length * LETTER) / 2 < WIDTH;
      if (label && room) draw(this.svg, "text", { x: this.x(steps), y: bottom + 15, "text-anchor": "middle", fill: SLATE }, text);
    }
    if (this.first < 0) this.rule(`M${this.x(CONTROL / 2.5) - 3} ${bottom + 4}l3 -8m3 0l-3 8`);
    label?.forEach((line, at) => {
      const x = this.left + this.width / 2;
      draw(this.svg, "text", { x, y: bottom + 30 + LINE * at, "text-anchor": "middle" }, line);
    });
  }

  // The runs of a curve that have values, as lists of "x,y" for each of `ups`. A control is a short dash.
  runs(x, ...ups) {
    const runs = [[]];
    x.forEach((steps, at) => {
      const place = (across) => ups.map((up) => `${this.x(across)},${this.y(up[at])}`);
      if (ups.some((up) => up[at] === MISSING)) runs.push([]);
      else if (steps === CONTROL) runs.push([place(steps - 30), place(steps + 30)], []);
      else runs.at(-1).push(place(steps));
    });
    return runs.filter((places) => places.length > 1);
  }

  curve(x, y, stroke) {
    const d = this.runs(x, y).map((places) => `M${places.join(" ")}`).join("");
    draw(this.inside, "path", { d, fill: "none", stroke, "stroke-width": 1.6, class: "curve" });
  }

  band(x, lower, upper, fill, opacity) {
    const outline = (places) => `M${places.map(([low]) => low).join(" ")} ${places.map(([, up]) => up).reverse().join(" ")}Z`;
    const d = this.runs(x, lower, upper).map(outline).join("");
    if (d) draw(this.inside, "path", { d, fill, opacity, class: "band" });
    return Boolean(d);
  }

  points({ x, series, limit, flagged }, y, colour, kind) {
    const r = x.length > 100 ? 1.4 : 2.2;
    y.forEach((steps, at) => {
      if (steps === MISSING) return;
      const [cx, cy, fill] = [this.x(x[at]), this.y(steps), colour(series[at])];
      const triangle = `M${cx - 3} ${cy + 2 * limit[at]}h6l-3 ${-5 * limit[at]}Z`;
      if (limit[at]) draw(this.svg, "path", { d: triangle, fill: "none", stroke: fill, class: kind });
      else draw(this.svg, "circle", { cx, cy, r, fill, opacity: 0.85, class: kind });
      if (flagged[at]) draw(this.svg, "circle", { cx, cy, r: 5.5, fill: "none", stroke: RED, class: "flag" });
    });
  }
}

// Returns the height that it takes.
function drawLegend(svg, entries, start) {
  let [x, y] = [start, LINE];
  for (const [label, stroke, width, opacity] of entries) {
    const text = lines(label, WIDTH - start - 30);
    const room = 36 + LETTER * Math.max(...text.map((line) => line.length));
    if (x > start && x + room > WIDTH) [x, y] = [start, y + LINE + 2];
    draw(svg, "path", { d: `M${x} ${y - 4}h18`, stroke, "stroke-width": width, opacity });
    text.forEach((line, at) => draw(svg, "text", { x: x + 23, y: y + LINE * at }, line));
    [x, y] = [x + room, y + LINE * (text.length - 1)];
  }
  return y + 8;
}

function legendOf({ levels, curves, along, credible }, level) {
  if (!along) return [["observed = fitted", COLOURS[0], 1.6, 1]];
  const has = (name) => curves.some((curve) => curve[name].some((steps) => steps !== MISSING));
  const colour = levels.length > 1 ? SLATE : COLOURS[0];
  return [
    ...levels.map((name, at) => [name || "fit", COLOURS[at % COLOURS.length], 1.6, 1]),
    ...(has("lower") ? [[`${level} ${credible ? "credible" : "confidence"}`, colour, 8, 0.3]] : []),
    ...(has("newLower") && levels.length === 1 ? [[`${level} prediction`, colour, 8, 0.1]] : []),
  ];
}

function drawFit(axes, { points, curves, along }) {
  if (!along) axes.curve([0, STEPS], [0, STEPS], COLOURS[0]);
  curves.forEach(({ x, estimate, lower, upper, newLower, newUpper }, at) => {
    const colour = COLOURS[at % COLOURS.length];
    if (curves.length === 1) axes.band(x, newLower, newUpper, colour, 0.09);
    axes.band(x, lower, upper, colour, 0.22);
    axes.curve(x, estimate, colour);
  });
  const { x, y, below, above } = points;
  const bar = (steps, at) => `M${axes.x(steps)} ${axes.y(y[at] - below[at])}V${axes.y(y[at] + above[at])}`;
  if (above.some(Boolean)) axes.rule(x.map(bar).join(""), axes.inside);
}

const hasResiduals = ({ points }) => points.residual.some((steps) => steps !== MISSING);

function drawSketch(parent, sketch, response, level) {
  const { points, ends, log, along, levels } = sketch;
  const [xEnds, xLabel] = fromOrigin(ends[0], log[0], along || `fitted ${response}`);
  const [yEnds, yLabel] = fromOrigin(ends[1], log[1], response);
  const svg = draw(parent, "svg", { "font-size": 11, "font-family": "DejaVu Sans, Helvetica, Arial, sans-serif", fill: INK });
  const control = points.x.includes(CONTROL);
  const longest = (marks) => LETTER * Math.max(3, ...marks.map(([, text]) => text.length));
  const [up, side] = [ticks(yEnds, log[1], 6), lines(yLabel, 180)];
  const left = LINE * side.length + 14 + longest(up);
  const most = Math.min(7, Math.floor((WIDTH - left - 50) / (longest(ticks(xEnds, log[0], 7)) + 16)));
  const across = [...(control ? [[CONTROL, "0"]] : []), ...ticks(xEnds, log[0], Math.max(2, most))];
  const top = drawLegend(svg, legendOf(sketch, level), Math.min(left, 44));
  const first = control ? CONTROL - 50 : 0;
  const main = new Axes(svg, left, top, 165, first);
  const below = hasResiduals(sketch) ? new Axes(svg, left, top + 178, 66, first) : main;
  const foot = lines(xLabel, main.width);
  const colour = (series) => (levels.length > 1 ? COLOURS[series % COLOURS.length] : SLATE);
  main.side(up, side);
  drawFit(main, sketch);
  main.points(points, points.y, colour, "point");
  below.foot(across, foot);
  if (below !== main) {
    main.foot(across);
    below.side(ticks(ends[2], false, 4), ["residual (σ)"]);
    below.rule(`M${left} ${below.y(STEPS / 2)}h${below.width}`);
    below.points(points, points.residual, colour, "residual");
  }
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${below.top + below.height + 24 + LINE * foot.length}`);
}
