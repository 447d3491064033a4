// Timelines. A lane is a run of stretches, each with a bit for every label given in it.

const STACKED = [STEADY, TRANSIENT, UNKNOWN, OFF];
const TICK_STEPS = [
  ...[1, 5, 20, 100, 500], ...[1, 5, 15, 30].map((n) => n * SECOND), ...[1, 5, 15, 30].map((n) => n * MINUTE),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR), ...[1, 2, 4, 7, 14].map((n) => n * DAY),
];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

function laneOf({ tag, strip, unit, blocker, periods }) {
  if (tag !== undefined) {
    const { times, strips, flags, step } = report.tags[tag];
    const end = (i) => (i + 1 === times.length || flags[i] & GAP_FOLLOWS ? times[i] + step : times[i + 1]);
    return { starts: times, end, seen: (i) => strips[strip][i] };
  }
  const its = report.units[unit];
  if (periods !== undefined) {
    const starts = its.periods.map(([start]) => start);
    return { starts, end: (i) => starts[i] + its.periods[i][1], seen: () => 1 << STEADY };
  }
  const starts = its.changes.map(([time]) => time);
  const seen = (i) => {
    const [, state, blocking] = its.changes[i];
    return blocker === undefined || blocking.includes(blocker) ? 1 << LABELS.indexOf(state) : 0;
  };
  return { starts, end: (i) => starts[i + 1] ?? its.last, seen };
}

// For each label, how much of each pixel column it takes.
function columnShares(lane, [from, to], width) {
  const shares = LABELS.map(() => new Float32Array(width));
  const scale = width / (to - from);
  for (let i = Math.max(0, lastAt(lane.starts, from)); i < lane.starts.length && lane.starts[i] <= to; i++) {
    const seen = lane.seen(i);
    if (!seen || lane.end(i) < from) continue;
    const left = Math.min(width - 1e-3, Math.max(0, (lane.starts[i] - from) * scale));
    const right = Math.min(width, Math.max(left + 1e-3, (lane.end(i) - from) * scale));
    for (let label = 0; label < LABELS.length; label++) {
      if (!(seen >> label & 1)) continue;
      for (let x = Math.floor(left); x < right; x++) shares[label][x] += Math.min(right, x + 1) - Math.max(left, x);
    }
  }
  return shares;
}

function cleared(canvas) {
  canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  return canvas.getContext("2d");
}

function drawLane(canvas, range) {
  const pen = cleared(canvas);
  const { width, height } = canvas;
  const shares = columnShares(laneOf(canvas.dataset), range, width);
  const colours = LABELS.map(colour);
  // A lane that only says when is blank in between, so a sliver of it must not fill its column.
  const sparse = "blocker" in canvas.dataset || "periods" in canvas.dataset;
  for (let x = 0; x < width; x++) {
    const present = STACKED.filter((label) => shares[label][x] > 0);
    const total = Math.max(+sparse, present.reduce((sum, label) => sum + shares[label][x], 0));
    let bottom = height;
    for (const label of present) {
      const tall = 1 + (height - present.length) * shares[label][x] / total;
      pen.fillStyle = colours[label];
      pen.fillRect(x, (bottom -= tall), 1, tall);
    }
  }
  // Where outliers crowd the lane, they keep to its top edge and leave the states in sight.
  const marked = shares[OUTLIER].reduce((count, share) => count + (share > 0), 0);
  pen.fillStyle = colours[OUTLIER];
  shares[OUTLIER].forEach((share, x) => {
    if (share > 0) pen.fillRect(x, 0, devicePixelRatio, marked > width / 25 && share < 0.9 ? height / 4 : height);
  });
}

// Round times in the range, each with its text.
function ticks([from, to], width) {
  const least = (to - from) / Math.max(2, width / 95);
  const step = TICK_STEPS.find((size) => size >= least);
  const found = [];
  if (step) {
    for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
      const date = new Date(time);
      const clock = isoTime(time).slice(11, step < SECOND ? 23 : step < MINUTE ? 19 : 16);
      found.push([time, time % DAY ? clock : `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`]);
    }
    return found;
  }
  const months = [1, 2, 3, 6].find((count) => count * 30 * DAY >= least) ?? 12 * Math.ceil(least / (365 * DAY));
  for (const date = new Date(isoTime(from).slice(0, 4)); date <= to; date.setUTCMonth(date.getUTCMonth() + months)) {
    if (date >= from) found.push([+date, `${MONTHS[date.getUTCMonth()]} ${date.getUTCFullYear()}`]);
  }
  return found;
}

function drawAxis(canvas, [from, to]) {
  const pen = cleared(canvas);
  const width = canvas.clientWidth;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.fillStyle = colour("soft");
  for (const [time, text] of ticks([from, to], width)) {
    const x = Math.min(width - 1, Math.round((time - from) / (to - from) * width));
    const wide = pen.measureText(text).width;
    pen.fillRect(x, 0, 1, 4);
    pen.fillText(text, Math.max(0, Math.min(width - wide, x - wide / 2)), 16);
  }
}
