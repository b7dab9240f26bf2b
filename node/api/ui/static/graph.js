import { get } from "./api.js";
import { byId, shortPeer, show, svg } from "./dom.js";

const labelWidth = 90, columnWidth = 26, laneHeight = 28;
const colours = ["#0d9488", "#d97706", "#6366f1", "#db2777", "#65a30d", "#0284c7", "#9333ea", "#dc2626"];

function describe(command) {
  const changes = command.changes.map((c) => `${c.kind} ${c.key}`);
  if (command.changed > changes.length) changes.push(`and ${command.changed - changes.length} more`);
  return [`${command.command.slice(0, 12)} at ${new Date(command.stamp / 1000).toLocaleString()}`, ...changes].join("\n");
}

// showGraph puts each max cut in a column, so that every edge points left.
export async function showGraph(status) {
  const width = byId("graph-frame").clientWidth;
  const columns = Math.max(2, Math.floor((width - labelWidth) / columnWidth));
  const { items } = await get("/v1/log", { limit: 3 * columns, changes: 5 });
  const cuts = [...new Set(items.map((c) => c.max_cut))].sort((a, b) => a - b).slice(-columns);
  const commands = items.filter((c) => c.max_cut >= cuts[0]);
  const authors = [...new Set(commands.map((c) => c.author))].sort();
  const laneY = (lane) => laneHeight * (lane + 0.5);
  const places = new Map(commands.map((c) => {
    const lane = authors.indexOf(c.author);
    return [c.command, { x: labelWidth + columnWidth * (cuts.indexOf(c.max_cut) + 0.5), y: laneY(lane), color: colours[lane % colours.length] }];
  }));

  const lanes = authors.flatMap((author, lane) => [
    svg("line", { x1: labelWidth, x2: width, y1: laneY(lane), y2: laneY(lane) }),
    svg("text", { x: 0, y: laneY(lane) + 4 }, author === status.peer ? "this peer" : shortPeer(author)),
  ]);
  const edges = commands.flatMap((c) => c.parents.filter((p) => places.has(p)).map((p) => {
    const from = places.get(p), to = places.get(c.command), bend = to.x - columnWidth / 2;
    return svg("path", { color: from.color, d: `M${from.x} ${from.y}H${to.x - columnWidth}C${bend} ${from.y} ${bend} ${to.y} ${to.x} ${to.y}` });
  }));
  const heads = new Set(status.heads);
  const dots = commands.map((c) => {
    const { x, y, color } = places.get(c.command);
    return svg("circle", { cx: x, cy: y, r: 5.5, color, class: heads.has(c.command) ? "head" : "" }, svg("title", {}, describe(c)));
  });
  byId("graph").setAttribute("width", width);
  byId("graph").setAttribute("height", laneHeight * Math.max(authors.length, 1));
  show("graph", ...(commands.length > 0 ? [...lanes, ...edges, ...dots] : [svg("text", { y: 18 }, "No command is retained.")]));
}
