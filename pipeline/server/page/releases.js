import { element, percent } from "./common.js";

const COLUMNS = ["Version", "State", "Created", "Top-1", "Coverage", "Note"];

// Plots one figure of each release that has it, in percent.
function chart(title, releases, figure) {
  const shown = releases.filter((release) => figure(release) !== undefined);
  if (!shown.length) return "";
  const low = Math.max(0, Math.floor(Math.min(...shown.map(figure)) - 1));
  const high = Math.min(100, Math.ceil(Math.max(...shown.map(figure)) + 1));
  const x = (number) => (shown.length > 1 ? 55 + (290 * number) / (shown.length - 1) : 200);
  const y = (value) => 110 - (80 * (value - low)) / (high - low);

  const svg = element("svg", { viewBox: "0 0 360 135", role: "img", "aria-label": title });
  svg.append(element("text", { x: 0, y: 14 }, title));
  for (const value of [low, high]) {
    svg.append(element("line", { x1: 40, x2: 360, y1: y(value), y2: y(value) }));
    svg.append(element("text", { x: 0, y: y(value) + 4 }, `${value}%`));
  }
  const points = shown.map((release, number) => [x(number), y(figure(release))]);
  svg.append(element("polyline", { points: points.join(" ") }));
  for (const [number, release] of shown.entries()) {
    const [cx, cy] = points[number];
    svg.append(element("circle", { cx, cy, r: 4, class: release.status === "latest" ? "latest" : "" }));
    if (number % Math.ceil(shown.length / 8) === 0) {
      svg.append(element("text", { x: cx, y: 130, "text-anchor": "middle" }, `v${release.version}`));
    }
  }
  return svg;
}

function row({ version, status, created, validation, coverage, note }) {
  const top1 = validation ? `${validation.top1.toFixed(1)}%${validation.proxy ? " (proxy)" : ""}` : "";
  const cells = [`v${version}`, status, created.slice(0, 10), top1, coverage === null ? "" : percent(coverage), note];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

export function seriesBox(name, { releases }) {
  // Scores compare only on one task, so the chart keeps to the newest.
  const task = releases.findLast((release) => release.validation)?.validation.task;
  const score = ({ validation }) => (validation && validation.task === task ? validation.top1 : undefined);
  const covered = ({ coverage }) => (coverage === null ? undefined : 100 * coverage);
  const header = element("tr", {}, ...COLUMNS.map((column) => element("th", { scope: "col" }, column)));
  const table = element("table", {}, header, ...releases.map(row).reverse());
  return element(
    "article",
    { class: "box" },
    element("h2", {}, name),
    chart("Top-1 on held-out seen classes", releases, score),
    chart("Classes covered", releases, covered),
    element("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": `Releases of ${name}` }, table),
  );
}
