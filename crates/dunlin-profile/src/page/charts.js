// Each rank's time, the matrix of traffic, and the sizes.

const LEFT = 62;
const BOTTOM = 22;

// Buttons that choose between bytes and counts. It returns the choice, which changes as they are pressed.
function measure(holder, countName, first, changed) {
  const choice = { bytes: first === "Bytes" };
  const buttons = ["Bytes", countName].map((name) =>
    element("button", { ariaPressed: name === first, onclick: ({ target }) => {
      choice.bytes = name === "Bytes";
      buttons.forEach((button) => (button.ariaPressed = button === target));
      changed();
    } }, name),
  );
  holder.append(...buttons);
  return choice;
}

// Stacked columns. `describe()` gives the `columns`, each with a `name`, `parts` of a colour and a value, and a `tip`;
// the `format` of a value; and `step(least)`, a round value.
function columnChart(canvas, describe) {
  let columns = [];
  explain(canvas, (x) => columns[Math.floor(((x - LEFT) / (canvas.clientWidth - LEFT)) * columns.length)]?.tip());
  return chart(canvas, (context, width, height) => {
    const { format, step = roundStep } = ({ columns } = describe());
    const most = largest(columns, ({ parts }) => parts.reduce((sum, [, value]) => sum + value, 0));
    if (most === 0) return label(context, "Nothing was sent.", width / 2, height / 2, "center");
    const [floor, stride] = [height - BOTTOM, (width - LEFT) / columns.length];
    const scale = (floor - 8) / most;
    for (let value = 0; value <= most; value += Math.max(1, step(most / 5))) {
      box(context, "rule", LEFT, Math.round(floor - value * scale), width, 1);
      label(context, value && format(value), LEFT - 8, floor - value * scale, "right");
    }
    const wide = stride < 4 ? Math.max(stride, 1) : Math.min(stride * 0.8, 64);
    const widest = largest(columns, ({ name }) => context.measureText(name).width);
    const labelEvery = 2 ** Math.ceil(Math.log2(Math.max(1, (widest + 10) / stride)));
    columns.forEach(({ name, parts }, index) => {
      const middle = LEFT + (index + 0.5) * stride;
      const [left, right] = [middle - wide / 2, middle + wide / 2].map(Math.round);
      let bottom = floor;
      for (const [colour, value] of parts) box(context, colour, left, (bottom -= value * scale), right - left, value * scale);
      if (index % labelEvery === 0) label(context, name, Math.min(middle, width - widest / 2), height - 8, "center");
    });
  });
}

const usesSeen = Object.keys(USES).filter((use) => report.ranks.some((rank) => rank[use] > 0));
document.querySelectorAll(".legend:not([id])").forEach((list) => legend(list, usesSeen));

columnChart($("#balance"), () => ({
  format: time,
  columns: report.ranks.map((rank) => ({
    name: `rank ${rank.rank}`,
    parts: usesSeen.map((use) => [use, rank[use]]),
    tip: () => [
      `Rank ${rank.rank} on ${report.hosts[rank.node]}`,
      ...usesSeen.map((use) => rank[use] > 0 && `${USES[use]}: ${time(rank[use])}`),
      rank.awaited > 0 && `Others waited ${time(rank.awaited)} for it`,
    ],
  })),
}));

const SIZE_USES = { Message: "messages", Collective: "collectives", Window: "windows", File: "files" };
const leastOfClass = (bits) => (bits === 0 ? 0 : 2 ** (bits - 1));
const roundSize = (bytes) => size(bytes).replace(/\.0+ /, " ");
const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;

const repaintSizes = columnChart($("#sizes"), () => {
  const first = Math.max(0, Math.min(...report.sizes.map(({ bits }) => bits)) - 1);
  const length = Math.max(8, largest(report.sizes, ({ bits }) => bits) + 2 - first);
  const columns = Array.from({ length }, (_, index) => {
    const bits = first + index;
    const classes = report.sizes.filter((sizes) => sizes.bits === bits);
    const range = bits < 2 ? size(bits) : `From ${roundSize(leastOfClass(bits))} to under ${roundSize(2 ** bits)}`;
    return {
      name: roundSize(leastOfClass(bits)),
      parts: classes.map((sizes) => [SIZE_USES[sizes.kind], sizesIn.bytes ? sizes.bytes : sizes.count]),
      tip: () => [range, ...classes.map((sizes) => `${USES[SIZE_USES[sizes.kind]]}: ${number(sizes.count)}, with ${size(sizes.bytes)}`)],
    };
  });
  return sizesIn.bytes ? { columns, format: roundSize, step: (least) => 2 ** Math.ceil(Math.log2(least)) } : { columns, format: compact };
});
const sizesIn = measure($("#sizes-measure"), "Count", "Count", repaintSizes);
legend($("#sizes-legend"), [...new Set(report.sizes.map(({ kind }) => SIZE_USES[kind]))]);

const { group, cells } = report.matrix;
const groups = Math.ceil(report.size / group);

function matrixPlace() {
  const { clientWidth: width, clientHeight: height } = $("#matrix");
  const side = Math.min(width - 150, height - 38);
  return { left: Math.round((width - side - 30) / 2), top: 36, side, cell: side / groups };
}

const repaintMatrix = chart($("#matrix"), (context, width, height) => {
  if (cells.length === 0) return label(context, "No rank sent a message or used a window.", width / 2, height / 2, "center");
  const { left, top, side, cell } = matrixPlace();
  const value = ([, , messages, bytes]) => (matrixIn.bytes ? bytes : messages);
  const [most, format] = [largest(cells, value), matrixIn.bytes ? size : compact];
  // The root keeps light traffic in sight beside heavy.
  const shade = (part) => 0.12 + 0.88 * Math.sqrt(part);
  const [edge, gap] = [(index) => Math.round(index * cell), cell >= 8 ? 1 : 0];
  box(context, "page", left, top, side, side);
  for (const entry of cells) {
    const [from, to] = entry;
    const [x, y, part] = [left + edge(to), top + edge(from), value(entry) / (most || 1)];
    context.globalAlpha = shade(part);
    box(context, "accent", x, y, Math.max(1, left + edge(to + 1) - x - gap), Math.max(1, top + edge(from + 1) - y - gap));
    context.globalAlpha = 1;
    if (cell > 56) label(context, format(value(entry)), x + cell / 2, y + cell / 2, "center", part > 0.4 ? "card" : "ink");
  }
  for (let y = 0; y < side; y++) {
    context.globalAlpha = shade(1 - y / side);
    box(context, "accent", left + side + 14, top + y, 10, 1);
  }
  context.globalAlpha = 1;
  for (const part of [0, 0.5, 1]) {
    label(context, format(Math.round(part * most)), left + side + 30, top + 5 + (1 - part) * (side - 10), "left");
  }
  for (let index = 0; index < groups; index += 2 ** Math.ceil(Math.log2(Math.max(1, 26 / cell)))) {
    label(context, index * group, left + (index + 0.5) * cell, top - 9, "center");
    label(context, index * group, left - 6, top + (index + 0.5) * cell, "right");
  }
  label(context, "to rank", left + side / 2, 8, "center");
  context.rotate(-Math.PI / 2);
  label(context, "from rank", -top - side / 2, left - 42, "center");
});
const matrixIn = measure($("#matrix-measure"), "Messages", "Bytes", repaintMatrix);

explain($("#matrix"), (x, y) => {
  const { left, top, cell } = matrixPlace();
  const [from, to] = [y - top, x - left].map((offset) => Math.floor(offset / cell));
  const found = cells.find((entry) => entry[0] === from && entry[1] === to);
  const name = (index) =>
    group === 1 ? `rank ${index}` : `ranks ${index * group}–${Math.min(report.size, (index + 1) * group) - 1}`;
  return found && [`From ${name(from)} to ${name(to)}`, `${count(found[2], "message")}, with ${size(found[3])}`];
});

