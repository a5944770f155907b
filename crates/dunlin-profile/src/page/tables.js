// The page's words and tables.

const FIRST_ROWS = 8;
const rankTime = report.elapsed * report.ranks.length;

// A column has a `name`, the `value` of a row, by which it sorts, and how to `show` that.
function table(holder, rows, columns, empty) {
  if (rows.length === 0) return holder.append(element("p", { className: "note" }, empty));
  const state = { all: false, by: null };
  const sortBy = (column) => {
    const order = (one, other) => (typeof one === "string" ? one.localeCompare(other, "en", { numeric: true }) : other - one);
    rows = rows.toSorted((one, other) => order(column.value(one), column.value(other)));
    fill({ by: column });
  };
  const heading = (column) => {
    const ariaSort = column === state.by ? "other" : null;
    return element("th", { className: column.style ? "words" : "", ariaSort, onclick: () => sortBy(column) }, column.name);
  };
  const cell = (row, { value, show = String, style = "", hint }) =>
    element("td", { className: style, title: hint?.(row) ?? "" }, show(value(row), row));
  const line = (row) => {
    const link = row.line === undefined ? {} : { className: "link", onclick: () => focusOn(row.line) };
    return element("tr", link, ...columns.map((column) => cell(row, column)));
  };
  const fill = (change) => {
    const visible = Object.assign(state, change).all ? rows : rows.slice(0, FIRST_ROWS);
    const head = element("thead", {}, element("tr", {}, ...columns.map(heading)));
    holder.replaceChildren(element("table", {}, head, element("tbody", {}, ...visible.map(line))));
    if (visible.length < rows.length) {
      holder.append(element("button", { onclick: () => fill({ all: true }) }, `Show all ${number(rows.length)}`));
    }
  };
  fill({});
}

const orDash = (show) => (value) => (value > 0 ? show(value) : "–");

// `parts(row)` gives pairs of a colour and a time.
function barColumn(rows, parts) {
  const value = (row) => parts(row).reduce((sum, [, part]) => sum + part, 0);
  const most = largest(rows, value) || 1;
  return { name: "", style: "bar", value, show: (_, row) => meter(...parts(row).map(([colour, part]) => [colour, part / most])) };
}

const timeParts = (row) => [
  ["late_senders", row.late.sum],
  ["collective_waits", row.collective_waits],
  [KINDS[row.kind], Math.max(0, row.calls.sum - row.late.sum - row.collective_waits)],
];

const COLUMNS = {
  call: { name: "Call", style: "code", value: (row) => row.call },
  place: { name: "Line", style: "code", value: (row) => row.place, hint: (row) => row.file },
  function: { name: "Function", style: "code", value: (row) => row.function ?? "", hint: (row) => row.function },
  time: { name: "Time", value: (row) => row.calls.sum, show: time },
  share: { name: "Share", value: (row) => row.calls.sum / rankTime, show: (share) => percent(share, 1) },
  waiting: { name: "Waiting", value: (row) => row.late.sum + row.collective_waits, show: orDash(time) },
  calls: { name: "Calls", value: (row) => row.calls.count, show: number },
  mean: { name: "Mean", value: (row) => row.calls.sum / (row.calls.count || 1), show: time },
  longest: { name: "Longest", value: (row) => row.longest, show: time },
  bytes: { name: "Data", value: (row) => row.bytes, show: orDash(size) },
  ranks: { name: "Ranks", value: (row) => row.ranks, show: number },
};
const pick = (names) => names.split(" ").map((name) => COLUMNS[name]);
const lines = report.by_line.map((row, line) => ({ ...row, line }));
const NO_CALLS = "No call was recorded.";

table($("#by-call"), report.by_call, [COLUMNS.call, barColumn(report.by_call, timeParts), ...pick("time share calls bytes")], NO_CALLS);
table(
  $("#by-line"),
  lines,
  [
    ...pick(lines.some((row) => row.function && row.function !== row.place) ? "place call function" : "place call"),
    barColumn(lines, timeParts),
    ...pick("time share waiting calls mean longest bytes ranks"),
  ],
  NO_CALLS,
);
table(
  $("#late"),
  report.late_pairs,
  [
    { name: "Late sender", style: "words", value: (pair) => pair.sender, show: (rank) => `rank ${rank}` },
    { name: "Receiver", style: "words", value: (pair) => pair.receiver, show: (rank) => `rank ${rank}` },
    barColumn(report.late_pairs, (pair) => [["late_senders", pair.waits.sum]]),
    { name: "Waiting", value: (pair) => pair.waits.sum, show: time },
    { name: "Times", value: (pair) => pair.waits.count, show: number },
  ],
  "No receive had to wait for its sender.",
);
const meetings = lines.filter((row) => row.collective_waits > 0).sort((one, other) => other.collective_waits - one.collective_waits);
table(
  $("#meetings"),
  meetings,
  [
    ...pick("place call"),
    barColumn(meetings, (row) => [["collective_waits", row.collective_waits]]),
    { name: "Waiting", value: (row) => row.collective_waits, show: time },
    { name: "Mostly for", value: (row) => row.last_to_come ?? -1, show: (rank) => (rank < 0 ? "–" : `rank ${rank}`) },
  ],
  "No rank had to wait at a collective.",
);
$("#estimated").textContent = `Time until the last rank came${report.waits_are_estimated ? ", estimated from a sample" : ""}`;

document.title = `${report.command} · Dunlin profile`;
$("#command").textContent = report.command;
$("#facts").textContent = [
  `${count(report.size, "rank")} on ${report.hosts.length > 4 ? count(report.hosts.length, "node") : report.hosts.join(", ")}`,
  count(report.calls.count, "MPI call"),
  `${count(report.matrix.total.count, "message")} with ${size(report.matrix.total.sum)}`,
].join(" · ");
$("#failure").hidden = report.failure === null;
$("#failure pre").textContent = report.failure;
document.querySelectorAll(".recorded").forEach((part) => (part.hidden = report.ranks.length === 0));

function figure(name, value, bar, meaning) {
  return element("article", {}, element("h3", {}, name), element("strong", {}, value), bar, element("p", {}, meaning));
}

function efficiency(name, value, meaning) {
  const colour = value >= 0.8 ? "good" : value >= 0.6 ? "collective_waits" : "late_senders";
  return figure(name, percent(value), meter([colour, value]), meaning);
}

const shareOf = (use) => [use, report.ranks.reduce((sum, rank) => sum + rank[use], 0) / rankTime];
$("#figures").append(
  figure("Run time", time(report.elapsed), meter(...usesSeen.map(shareOf)), "From MPI’s start to its end"),
  efficiency("Parallel efficiency", report.efficiency.parallel, "The part of all ranks’ time spent computing"),
  efficiency("Load balance", report.efficiency.load_balance, "Mean work, over the busiest rank’s"),
  efficiency("Communication efficiency", report.efficiency.communication, "The busiest rank’s work, over the run time"),
);

for (const { title, text, share, line } of report.advice) {
  const link = line === null ? [] : [element("button", { onclick: () => focusOn(line) }, "Show in timeline")];
  const className = share === null ? "" : "weighty";
  $("#advice").append(element("article", { className }, element("h3", {}, title), element("p", {}, text, ...link)));
}
