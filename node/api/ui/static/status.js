import { byId, bytes, duration, html, shortPeer, show } from "./dom.js";

export function showVerdict(text, tone, problems) {
  show("verdict", text);
  byId("verdict").className = tone;
  show("problems", ...problems.map((p) => html("li", {}, p.message, html("div", { class: "dim" }, p.next ?? ""))));
}

function verdict(status) {
  const connected = status.peers.filter((p) => p.connected);
  const synced = connected.filter((p) => p.synced).length;
  if (status.joining) return ["Joining", "busy"];
  if (status.peers.length === 0) return ["The only member", "dim"];
  if (connected.length === 0) return ["No peer is connected", "bad"];
  if (synced < connected.length) return [`Syncing with ${connected.length - synced} of ${connected.length}`, "busy"];
  return [`In sync with ${synced} ${synced === 1 ? "peer" : "peers"}`, "good"];
}

function state(peer) {
  if (!peer.connected) return ["not connected", "dim"];
  if (peer.activity) return [`${peer.activity}, ${(peer.progress ?? 0).toLocaleString()}`, "busy"];
  return peer.synced ? ["in sync", "good"] : ["catching up", "busy"];
}

function peerRow(peer) {
  const [text, tone] = state(peer);
  const lag = Math.max(peer.lag_ms, peer.behind_ms);
  return html("tr", {},
    html("td", { class: "mono", title: peer.peer }, shortPeer(peer.peer)),
    html("td", {}, peer.role),
    html("td", { class: tone, title: peer.error ?? "" }, text),
    html("td", { class: "number" }, !peer.connected ? "" : lag > 0 ? duration(lag) : "none"),
    html("td", { class: "number" }, peer.connected && peer.rtt_ms > 0 ? duration(peer.rtt_ms) : ""),
    html("td", { class: "mono dim", title: peer.addr }, peer.addr));
}

export function showStatus(status) {
  showVerdict(...verdict(status), status.problems);
  show("identity", `${status.role} ${shortPeer(status.peer)} · store ${status.store.slice(0, 8)} · digest ${status.digest.slice(0, 8)}`);
  const figures = {
    Keys: status.keys.toLocaleString(),
    Members: status.members.toLocaleString(),
    "Live state": bytes(status.size.live_bytes),
    "Removal marks": bytes(status.size.mark_bytes),
    History: bytes(status.size.history_bytes),
    "On disk": bytes(status.size.disk_bytes),
    "Commands received": status.sync.commands_received.toLocaleString(),
    Duplicates: status.sync.commands_duplicate.toLocaleString(),
  };
  show("figures", ...Object.entries(figures).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
  const none = html("tr", {}, html("td", { colspan: 6, class: "dim" }, "Run `peer invite` to add one."));
  show("peers", ...(status.peers.length > 0 ? status.peers.map(peerRow) : [none]));
}
