import { get, logIn } from "./api.js";
import { byId } from "./dom.js";
import { showGraph } from "./graph.js";
import { onBrowse, showKeys } from "./keys.js";
import { showStatus, showVerdict } from "./status.js";
import { showTraffic } from "./traffic.js";

const refreshMs = 1000;

const fail = (error) => showVerdict("Not connected", "bad", [error]);

async function useCode() {
  const params = new URLSearchParams(location.hash.slice(1));
  const code = params.get("code");
  if (!code) return;
  params.delete("code");
  history.replaceState(null, "", `#${params}`);
  await logIn(code);
}

let shown;

async function refresh() {
  const status = await get("/v1/status");
  byId("panels").hidden = false;
  showStatus(status);
  showTraffic(status.sync);
  // An expiry changes the count of keys, but not the digest.
  const state = [status.digest, status.heads, status.keys, innerWidth].join();
  if (state === shown) return;
  // A store that cannot be read is already among the problems shown.
  const results = await Promise.allSettled([showGraph(status), showKeys()]);
  shown = results.every((r) => r.status === "fulfilled") ? state : undefined;
}

async function poll() {
  if (!document.hidden) await refresh().catch(fail);
  setTimeout(poll, refreshMs);
}

onBrowse(() => useCode().then(showKeys).catch(fail));
useCode().catch(fail).then(() => sessionStorage.getItem("token") ? poll() : waitForLink());

// Without a token, keep saying why until a new link is pasted into this tab.
function waitForLink() {
  if (!byId("problems").hasChildNodes()) refresh().catch(fail);
  addEventListener("hashchange", poll, { once: true });
}
