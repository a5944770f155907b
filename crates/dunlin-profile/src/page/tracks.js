// Unpacks and paints the timeline's rows. A view has the times at both edges, and `x(time)`.

const tracks = report.timeline.tracks.map((track) => {
  const spans = [];
  for (let at = 0, end = 0; at < track.spans.length; at += 7) {
    const [gap, length, wait, bytes, peer, line, kind] = track.spans.slice(at, at + 7);
    spans.push({ start: end + gap, end: (end += gap + length), wait, bytes, peer, line, kind });
  }
  // For each kind, its time before each bin. A digit is a number of 35ths.
  const bins = track.bins.length / KINDS.length;
  const sums = KINDS.map((_, kind) => {
    const sum = new Float64Array(bins + 1);
    for (let bin = 0; bin < bins; bin++) {
      sum[bin + 1] = sum[bin] + (parseInt(track.bins[bin * KINDS.length + kind], 36) / 35) * track.bin_width;
    }
    return sum;
  });
  const name = track.thread === null ? `${track.rank}` : `${track.rank}.${track.thread}`;
  return { ...track, spans, bins, sums, name, firstBin: track.bins_end - bins * track.bin_width };
});

const arrows = [];
for (let at = 0, start = 0; at < report.timeline.arrows.length; at += 6) {
  const [gap, flight, from, to, bytes, tag] = report.timeline.arrows.slice(at, at + 6);
  arrows.push({ start: (start += gap), end: start + flight, from, to, bytes, tag });
}

function timeBefore(track, kind, moment) {
  const at = clamp((moment - track.firstBin) / track.bin_width, 0, track.bins);
  const [sum, bin] = [track.sums[kind], Math.floor(at)];
  return sum[bin] + (at > bin ? (at - bin) * (sum[bin + 1] - sum[bin]) : 0);
}

// What part of a stretch of time a track spent in one kind of call, on average.
const density = (track, kind, from, to) => (timeBefore(track, kind, to) - timeBefore(track, kind, from)) / (to - from);

const waitColour = (span) => (span.kind === 0 ? "late_senders" : "collective_waits");
const mainColour = (span) => (2 * span.wait > span.end - span.start ? waitColour(span) : KINDS[span.kind]);

function spansIn({ spans }, from, to) {
  const first = search(spans.length, (index) => spans[index].end < from);
  return spans.slice(first, search(spans.length, (index) => spans[index].start <= to));
}

// Stacks what `part(kind, from, to)` gives in columns of at least a pixel, from the view's start until `end`.
function paintColumns(context, view, end, top, height, step, part) {
  for (let from = view.from; from < Math.min(end, view.to); from += step) {
    const to = Math.min(from + step, end);
    let bottom = top + height;
    for (let kind = KINDS.length - 1; kind >= 0; kind--) {
      const tall = Math.min(part(kind, from, to) * height, bottom - top);
      if (tall > 0.02) box(context, KINDS[kind], view.x(from), (bottom -= tall), view.x(to) - view.x(from), tall);
    }
  }
}

// Calls narrower than a pixel add up to a column, whose height says how much of its time they took.
function paintSlivers(context, view, spans, top, height) {
  const columns = new Map();
  const add = (colour, from, to) => {
    for (let x = Math.floor(from); x < to; x++) {
      const column = columns.get(x) ?? columns.set(x, {}).get(x);
      column[colour] = (column[colour] ?? 0) + Math.min(to, x + 1) - Math.max(from, x);
    }
  };
  for (const span of spans) {
    const waited = view.x(span.start + span.wait);
    if (span.wait > 0) add(waitColour(span), view.x(span.start), waited);
    add(KINDS[span.kind], waited, view.x(span.end));
  }
  for (const [x, column] of columns) {
    let bottom = top + height;
    for (const colour of Object.keys(USES).reverse()) {
      const tall = column[colour] * height;
      if (tall > 0) box(context, colour, x, (bottom -= tall), 1, tall);
    }
  }
}

function paintCall(context, view, span, top, height) {
  const [left, waited, right] = [span.start, span.start + span.wait, span.end].map(view.clampedX);
  box(context, KINDS[span.kind], waited, top, right - waited, height);
  box(context, waitColour(span), left, top, waited - left, height);
  if (right - left > 8) box(context, "card", right - 0.5, top, 0.5, height);
  // The name goes on the longer of the wait and the rest.
  const isOnWait = waited - left > right - waited;
  const [from, to] = isOnWait ? [left, waited] : [waited, right];
  if (height < 14 || to - from < 36) return;
  const row = report.by_line[span.line];
  const fits = (text) => context.measureText(text).width < to - from - 8;
  Object.assign(context, { textAlign: "left", fillStyle: isOnWait && span.kind !== 0 ? "#2b1d00" : "#fff" });
  context.fillText([title(row), row.call, row.call.replace("MPI_", "")].find(fits) ?? "", from + 4, top + height / 2 + 0.5);
}

// With a `focus`, the calls from that line stand out.
function paintTrack(context, view, track, top, height, focus) {
  const [spans, pixel] = [spansIn(track, view.from, view.to), view.pixel];
  const [left, right] = [track.started, track.ended].map(view.clampedX);
  context.globalAlpha = focus === null ? 1 : 0.25;
  box(context, "computing", left, top, right - left, height);
  if (track.whole_from > track.started) {
    // Thin rows get wide columns, so that the work of painting does not grow with the ranks.
    const step = pixel * (height < 8 ? 4 : 1);
    paintColumns(context, view, track.whole_from, top, height, step, (...stretch) => density(track, ...stretch));
  }
  const isSliver = (span) => span.end - span.start < pixel;
  paintSlivers(context, view, spans.filter((span) => isSliver(span) && span.start >= track.whole_from), top, height);
  for (const span of spans) if (!isSliver(span)) paintCall(context, view, span, top, height);
  context.globalAlpha = 1;
  let painted = -1;
  for (const span of spans.filter((span) => span.line === focus)) {
    const x = Math.floor(view.x(span.start));
    if (!isSliver(span)) paintCall(context, view, span, top, height);
    else if (x > painted) box(context, mainColour(span), (painted = x), top, 1, height);
  }
  if (track.cut_short && track.ended <= view.to) box(context, "ink", right - 3, top, 3, height);
}

function paintArrow(context, [x, y], [toX, toY], head) {
  const angle = Math.atan2(toY - y, toX - x);
  context.beginPath();
  context.moveTo(x, y);
  context.lineTo(toX, toY);
  context.stroke();
  context.beginPath();
  context.moveTo(toX, toY);
  for (const turn of [-0.4, 0.4]) context.lineTo(toX - head * Math.cos(angle + turn), toY - head * Math.sin(angle + turn));
  context.fill();
}

