import { bytes, html, show, svg } from "./dom.js";

const spanMs = 120_000;
const box = { left: 76, right: 596, top: 8, bottom: 148 };

let last;
let rates = [];

// showTraffic turns the peer's byte counts, read now, into one more point.
export function showTraffic(sync) {
  const now = Date.now();
  // Counts that fall mean that the peer has restarted.
  if (last && now > last.now && sync.bytes_in >= last.bytes_in && sync.bytes_out >= last.bytes_out) {
    const rate = (name) => ((sync[name] - last[name]) * 1000) / (now - last.now);
    rates.push({ at: now, in: rate("bytes_in"), out: rate("bytes_out") });
  }
  last = { ...sync, now };
  rates = rates.filter((r) => now - r.at <= spanMs);

  const top = 2 ** Math.ceil(Math.log2(Math.max(256, ...rates.flatMap((r) => [r.in, r.out]))));
  const x = (at) => box.right - ((now - at) / spanMs) * (box.right - box.left);
  const y = (rate) => box.bottom - (rate / top) * (box.bottom - box.top);
  const line = (way) => svg("path", { class: way, d: rates.map((r, i) => `${i ? "L" : "M"}${x(r.at)} ${y(r[way])}`).join("") });
  show("traffic",
    ...[0, top / 2, top].flatMap((rate) => [
      svg("line", { x1: box.left, x2: box.right, y1: y(rate), y2: y(rate) }),
      svg("text", { x: box.left - 6, y: y(rate) + 4, "text-anchor": "end" }, `${bytes(rate)}/s`),
    ]),
    svg("text", { x: box.left, y: box.bottom + 17 }, "2 min ago"),
    svg("text", { x: box.right, y: box.bottom + 17, "text-anchor": "end" }, "now"),
    line("in"), line("out"));
  const latest = rates.at(-1) ?? { in: 0, out: 0 };
  show("traffic-now",
    html("span", { class: "in" }, `in ${bytes(latest.in)}/s`), " · ", html("span", { class: "out" }, `out ${bytes(latest.out)}/s`));
}
