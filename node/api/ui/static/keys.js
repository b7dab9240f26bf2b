import { getValues } from "./api.js";
import { byId, html, show } from "./dom.js";

// What is being browsed lives in the URL's fragment, so links and Back work.
const browsing = () => ({ prefix: "", after: "", key: "", from: "", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });

function fragment(changes) {
  return "#" + new URLSearchParams(Object.entries({ ...browsing(), ...changes }).filter(([, value]) => value !== ""));
}

const link = (changes, text) => html("a", { href: fragment(changes) }, text);

const pager = (name, at, next) => [at && link({ [name]: "" }, "First page"), next && link({ [name]: next }, "Next page")].filter(Boolean);

const render = (value, indent) => (typeof value === "string" ? value : JSON.stringify(value, null, indent));

async function showList({ prefix, after, key }, current) {
  const page = await getValues("/v1/keys", { prefix, after, limit: 50, value_limit: 60 });
  if (!current()) return;
  const rows = page.items.map((item) => html("tr", { class: item.key === key ? "chosen" : "" },
    html("td", { class: "mono" }, link({ key: item.key, from: "" }, item.key)),
    html("td", { class: "dim" }, item.type),
    html("td", { class: "mono" }, render(item.value).slice(0, 80))));
  show("keys", ...(rows.length > 0 ? rows : [html("tr", {}, html("td", { class: "dim" }, "No keys."))]));
  show("key-pages", ...pager("after", after, page.next));
}

async function showValue({ key, from }, current) {
  let value = { value: key ? "No such key." : "Choose a key." };
  try {
    if (key) value = await getValues("/v1/value", { key, after: from });
  } catch (error) {
    if (!error.status) throw error;
    value = { value: error.message };
  }
  if (!current()) return;
  const notes = [value.type, value.encoding, value.expires && `expires ${new Date(value.expires).toLocaleString()}`];
  show("value-title", key || "Value", html("span", { class: "dim" }, notes.filter(Boolean).join(" · ")));
  show("value", render(value.value, 2));
  show("value-pages", ...pager("from", from, value.next));
}

export function showKeys() {
  const place = browsing(), asked = location.hash;
  // An answer that comes late must not cover a newer one.
  const current = () => location.hash === asked;
  if (document.activeElement !== byId("prefix")) byId("prefix").value = place.prefix;
  return Promise.all([showList(place, current), showValue(place, current)]);
}

export function onBrowse(refresh) {
  addEventListener("hashchange", refresh);
  byId("prefix").addEventListener("input", (event) => location.replace(fragment({ prefix: event.target.value, after: "" })));
}
