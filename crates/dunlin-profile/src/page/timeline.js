// The timeline's view: zooming, moving, and what the pointer is on.

const GUTTER = 62;
const MOST_ARROWS = 400;
const SHORTEST_VIEW = 200;
const RUN = Math.max(report.elapsed, SHORTEST_VIEW);
const rowHeight = clamp(Math.floor(512 / tracks.length), 2, 40);
const [scroller, tracksCanvas] = [$("#scroller"), $("#tracks")];
const shown = { from: 0, to: RUN, focus: null, arrows: [] };

$("#extent").style.height = `${rowHeight * tracks.length}px`;
tracksCanvas.style.height = `${Math.min(rowHeight * tracks.length, 560)}px`;

function viewOf(from, to) {
  const width = tracksCanvas.clientWidth;
  const pixel = (to - from) / (width - GUTTER);
  const x = (moment) => GUTTER + (moment - from) / pixel;
  const moment = (x) => from + (x - GUTTER) * pixel;
  return { from, to, pixel, x, moment, clampedX: (moment) => clamp(x(moment), GUTTER, width) };
}
const currentView = () => viewOf(shown.from, shown.to);
const rowTop = (index) => index * rowHeight - scroller.scrollTop;
const rowAt = (y) => Math.floor((y + scroller.scrollTop) / rowHeight);

// Every so many of the messages in view, so that they leave the calls to be seen.
function chooseArrows(view, first, last) {
  const isInView = ({ start, end, from, to }) =>
    end >= view.from && start <= view.to && Math.max(from, to) >= first && Math.min(from, to) <= last;
  const all = $("#arrows").checked ? arrows.filter(isInView) : [];
  const part = Math.min(1, MOST_ARROWS / all.length);
  const end = (moment, track) => [view.x(moment), rowTop(track) + rowHeight / 2];
  // The golden ratio keeps the choice from falling in step with the program's loop.
  const chosen = all.filter((_, index) => (index * 0.6180339887) % 1 <= part);
  shown.arrows = chosen.map((arrow) => ({ ...arrow, tail: end(arrow.start, arrow.from), head: end(arrow.end, arrow.to) }));
  return all.length;
}

const repaintTracks = chart(tracksCanvas, (context, width, height) => {
  const [view, gap] = [currentView(), Math.floor(rowHeight / 6)];
  const [first, last] = [rowAt(0), Math.min(rowAt(height), tracks.length - 1)];
  const labelEvery = 2 ** Math.ceil(Math.log2(Math.max(1, 14 / rowHeight)));
  for (let index = first; index <= last; index++) {
    if (index % labelEvery !== 0) continue;
    const name = tracks[index].name;
    label(context, name.length > 4 ? name : `rank ${name}`, GUTTER - 8, Math.max(6, rowTop(index) + rowHeight / 2), "right");
  }
  context.rect(GUTTER, 0, width, height);
  context.clip();
  for (let index = first; index <= last; index++) {
    paintTrack(context, view, tracks[index], rowTop(index) + Math.floor(gap / 2), rowHeight - gap, shown.focus);
  }
  const messages = chooseArrows(view, first, last);
  const boldness = 1 - (0.6 * shown.arrows.length) / MOST_ARROWS;
  Object.assign(context, { strokeStyle: colours.ink, fillStyle: colours.ink, globalAlpha: 0.85 * boldness });
  shown.arrows.forEach(({ tail, head }) => paintArrow(context, tail, head, clamp(rowHeight / 3, 3, 8 * boldness)));

  const isThinned = tracks.some((track) => track.whole_from > Math.max(track.started, view.from));
  const remarks = [
    `${time(view.to - view.from)} in view`,
    isThinned && "averages, with the longest calls and a sample of the messages",
    shown.arrows.length < messages && `${shown.arrows.length} of ${number(messages)} arrows; zoom in for more`,
    report.clock_error > 0 && `clocks agree within ${time(report.clock_error)}`,
  ];
  $("#view").textContent = remarks.filter(Boolean).join(" · ");
});

const repaintAxis = chart($("#axis"), (context, width, height) => {
  const view = currentView();
  const step = roundStep(110 * view.pixel);
  const [unit, name] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([unit]) => view.to >= unit) ?? [1, "ns"];
  const digits = Math.max(0, Math.ceil(-Math.log10(step / unit) - 1e-9));
  for (let tick = Math.ceil(view.from / step); tick * step <= view.to; tick++) {
    const [x, text] = [view.x(tick * step), `${((tick * step) / unit).toFixed(digits)} ${name}`];
    box(context, "faint", x, height - 14, 0.6, 12);
    if (x + 4 + context.measureText(text).width < width) label(context, text, x + 4, height - 9, "left");
  }
});

// It costs as much as all rows, and changes only with the width.
const overviewDensities = new Map();

const repaintOverview = chart($("#overview"), (context, _, height) => {
  const view = viewOf(0, RUN);
  const mean = (kind, from, to) => {
    const key = `${kind} ${from} ${to}`;
    if (!overviewDensities.has(key)) {
      overviewDensities.set(key, tracks.reduce((sum, track) => sum + density(track, kind, from, to), 0) / tracks.length);
    }
    return overviewDensities.get(key);
  };
  const [left, right] = [view.x(shown.from), view.x(shown.to)];
  box(context, "computing", GUTTER, 0, view.x(RUN) - GUTTER, height);
  paintColumns(context, view, RUN, 0, height, 2 * view.pixel, mean);
  label(context, "all ranks", GUTTER - 8, height / 2, "right");
  context.globalAlpha = 0.6;
  box(context, "card", GUTTER, 0, left - GUTTER, height);
  box(context, "card", right, 0, view.x(RUN) - right, height);
  Object.assign(context, { globalAlpha: 1, strokeStyle: colours.ink, lineWidth: 1.5 });
  if (shown.to - shown.from < RUN) context.strokeRect(left, 1, right - left, height - 2);
});

function show(from, to) {
  const length = clamp(to - from, SHORTEST_VIEW, RUN);
  shown.from = clamp((from + to - length) / 2, 0, RUN - length);
  shown.to = shown.from + length;
  [repaintTracks, repaintAxis, repaintOverview].forEach((repaint) => repaint());
}

function zoom(factor, centre = (shown.from + shown.to) / 2) {
  const allowed = clamp(factor, SHORTEST_VIEW / (shown.to - shown.from), RUN / (shown.to - shown.from));
  show(centre + (shown.from - centre) * allowed, centre + (shown.to - centre) * allowed);
}

const move = (by) => show(shown.from + by, shown.to + by);
const fit = ({ start, end }, margin) => show(start - margin * (end - start), end + margin * (end - start));

// Highlights a line's calls, and goes to the longest. `null` ends the highlight.
function focusOn(line) {
  shown.focus = line;
  $("#focus").hidden = line === null;
  repaintTracks();
  if (line === null) return;
  $("#focus").textContent = `${title(report.by_line[line])} ✕`;
  const calls = tracks.flatMap((track) => track.spans.filter((span) => span.line === line));
  const length = largest(calls, (span) => span.end - span.start);
  const longest = calls.find((span) => span.end - span.start === length);
  if (longest) fit(longest, 3);
  $("#timeline").scrollIntoView({ block: "nearest" });
}

function callAt(x, y) {
  const [view, track] = [currentView(), tracks[rowAt(y)]];
  const near = (pixels) => spansIn(track, view.moment(x - pixels), view.moment(x + pixels))[0];
  return track && x >= GUTTER ? (near(0) ?? near(2)) : undefined;
}

function distance([x, y], [fromX, fromY], [toX, toY]) {
  const [alongX, alongY] = [toX - fromX, toY - fromY];
  const part = clamp(((x - fromX) * alongX + (y - fromY) * alongY) / (alongX ** 2 + alongY ** 2 || 1), 0, 1);
  return Math.hypot(fromX + part * alongX - x, fromY + part * alongY - y);
}

explain(tracksCanvas, (x, y) => {
  const [track, span] = [tracks[rowAt(y)], callAt(x, y)];
  if (!track) return [];
  const arrow = shown.arrows.find(({ tail, head }) => distance([x, y], tail, head) < 2);
  if (arrow) {
    const [from, to] = [arrow.from, arrow.to].map((index) => tracks[index].rank);
    return [`Message from rank ${from} to rank ${to}`, `${size(arrow.bytes)}, tag ${arrow.tag}`, `Taken after ${time(arrow.end - arrow.start)}`];
  }
  const who = `Rank ${track.rank}${track.thread === null ? "" : `, thread ${track.thread},`} on ${report.hosts[track.node]}`;
  if (!span) {
    const moment = currentView().moment(x);
    if (x < GUTTER || moment < track.started || moment > track.ended) return [who];
    if (moment >= track.whole_from) return ["Computing", who];
    const parts = KINDS.map((use, kind) => [use, density(track, kind, moment - track.bin_width / 2, moment + track.bin_width / 2)]);
    return [`Around ${time(moment)}`, who, ...parts.map(([use, part]) => part >= 0.005 && `${USES[use]}: ${percent(part)}`)];
  }
  return [
    title(report.by_line[span.line]),
    who,
    `${time(span.end - span.start)}, starting at ${time(span.start)}`,
    span.wait > 0 && (span.peer < 0 ? `Waited about ${time(span.wait)}` : `Waited ${time(span.wait)} for rank ${span.peer}`),
    span.bytes > 0 && size(span.bytes) + (span.wait === 0 && span.peer >= 0 ? `, with rank ${span.peer}` : ""),
    track.cut_short && span === track.spans.at(-1) && "It never returned",
  ];
});

// `begin(x)` returns what to call with each x that follows.
function onDrag(canvas, begin) {
  canvas.addEventListener("pointerdown", (event) => {
    const follow = begin(event.offsetX);
    canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) => follow(event.offsetX);
    canvas.onlostpointercapture = () => (canvas.onpointermove = null);
  });
}

onDrag(tracksCanvas, (grabbed) => {
  const moment = currentView().moment(grabbed);
  return (x) => move(moment - currentView().moment(x));
});
onDrag($("#overview"), (grabbed) => {
  const { moment } = viewOf(0, RUN);
  move(moment(grabbed) - (shown.from + shown.to) / 2);
  return (x) => Math.abs(x - grabbed) > 2 && show(moment(Math.min(x, grabbed)), moment(Math.max(x, grabbed)));
});
tracksCanvas.addEventListener("wheel", (event) => {
  const view = currentView();
  const turn = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
  const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
  // With nothing to zoom out of, the wheel scrolls the page.
  if (event.offsetX < GUTTER || (!isSideways && turn > 0 && view.to - view.from >= RUN)) return;
  event.preventDefault();
  if (isSideways) move(event.deltaX * view.pixel);
  else zoom(Math.exp(turn / (event.ctrlKey ? 100 : 300)), view.moment(event.offsetX));
});
tracksCanvas.addEventListener("dblclick", ({ offsetX, offsetY }) => {
  const span = callAt(offsetX, offsetY);
  if (span) fit(span, 0.5);
  else zoom(0.25, currentView().moment(offsetX));
});
tracksCanvas.addEventListener("keydown", (event) => {
  const stride = (shown.to - shown.from) / 5;
  const action = {
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    ArrowLeft: () => move(-stride),
    ArrowRight: () => move(stride),
    Home: () => show(0, RUN),
    Escape: () => focusOn(null),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
scroller.addEventListener("scroll", repaintTracks);
$("#arrows").addEventListener("change", repaintTracks);
$("#zoom-in").addEventListener("click", () => zoom(0.5));
$("#zoom-out").addEventListener("click", () => zoom(2));
$("#zoom-all").addEventListener("click", () => show(0, RUN));
$("#focus").addEventListener("click", () => focusOn(null));

