// What all parts of the page use. The scripts are joined into one module, with this one first.

const report = JSON.parse(document.getElementById("data").textContent);
const $ = (selector) => document.querySelector(selector);

// What a rank's time can go to. Each key is a field of a rank and the name of a colour.
const USES = {
  computing: "Computing",
  messages: "Messages",
  collectives: "Collectives",
  windows: "One-sided",
  files: "Files",
  balancing: "Load balancing",
  other: "Other MPI",
  late_senders: "Waiting for a sender",
  collective_waits: "Waiting at a collective",
};
// By the number of a kind of call, in the order of a bin's digits.
const KINDS = ["messages", "collectives", "windows", "files", "balancing", "other", "late_senders", "collective_waits"];
const FONT = `11px ${getComputedStyle(document.body).fontFamily}`;
const colours = {};

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const largest = (items, of) => items.reduce((most, item) => Math.max(most, of(item)), 0);

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  return `${unit === 0 || value >= 100 ? Math.round(value) : value.toPrecision(3)} ${units[unit]}`;
}
const time = (nanoseconds) => scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const number = (value) => value.toLocaleString("en");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (fraction, digits = 0) => `${(100 * fraction).toFixed(digits)}%`;
const title = (row) => `${row.call} at ${row.place}`;

// Strings among the children become text, never markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(colour) {
  return element("span", { className: "swatch", style: `background: var(--${colour})` });
}

function legend(list, uses) {
  list.replaceChildren(...uses.map((use) => element("li", {}, swatch(use), USES[use])));
}

// The parts are pairs of a colour and a fraction.
function meter(...parts) {
  const piece = ([colour, part]) => element("span", { style: `background: var(--${colour}); width: ${100 * part}%` });
  return element("div", { className: "meter" }, ...parts.map(piece));
}

// The lowest index for which `isBefore` is false.
function search(length, isBefore) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

// A round step that is at least this large.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

const painters = [];

// Calls `paint(context, width, height)` whenever the canvas needs it, and returns a function that asks for that.
function chart(canvas, paint) {
  const repaint = () => {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    if (width === 0) return;
    [canvas.width, canvas.height] = [width, height].map((length) => Math.round(length * devicePixelRatio));
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { font: FONT, textBaseline: "middle" });
    paint(context, width, height);
  };
  let frame = 0;
  new ResizeObserver(repaint).observe(canvas);
  painters.push(repaint);
  return () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(repaint);
  };
}

function label(context, text, x, y, textAlign, colour = "faint") {
  Object.assign(context, { textAlign, fillStyle: colours[colour] });
  context.fillText(text, x, y);
}

function box(context, colour, x, y, width, height) {
  context.fillStyle = colours[colour];
  context.fillRect(x, y, width, height);
}

// `describe(x, y)` gives the lines to show beside the pointer.
function explain(canvas, describe) {
  const tip = $("#tip");
  canvas.addEventListener("pointermove", (event) => {
    const lines = event.buttons ? [] : (describe(event.offsetX, event.offsetY) ?? []).filter(Boolean);
    tip.hidden = lines.length === 0;
    tip.replaceChildren(...lines.map((line) => element("div", {}, line)));
    const place = (at, length, room) => `${Math.max(0, at + 14 + length > room ? at - 14 - length : at + 14)}px`;
    tip.style.left = "0";
    tip.style.top = place(event.clientY, tip.offsetHeight, innerHeight);
    tip.style.left = place(event.clientX, tip.offsetWidth, document.documentElement.clientWidth);
  });
  for (const kind of ["pointerleave", "wheel"]) canvas.addEventListener(kind, () => (tip.hidden = true));
}

function takeColours() {
  const style = getComputedStyle(document.documentElement);
  for (const name of [...Object.keys(USES), "ink", "faint", "rule", "card", "page", "accent"]) {
    colours[name] = style.getPropertyValue(`--${name}`);
  }
  painters.forEach((repaint) => repaint());
}
takeColours();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", takeColours);

