// A number that JavaScript would round, such as a large counter, keeps its digits.
const exact = (_, value, { source }) =>
  typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value;

async function request(path, options, reviver) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new Error("The peer does not answer. Is `peer run` still running?");
  }
  const body = JSON.parse(await response.text(), reviver);
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  return body;
}

function read(path, params, reviver) {
  const token = sessionStorage.getItem("token");
  if (!token) throw new Error("Run `peer ui` for a link that opens this page.");
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value !== ""));
  return request(`${path}?${query}`, { headers: { Authorization: `Bearer ${token}` } }, reviver);
}

export const get = (path, params = {}) => read(path, params);
export const getValues = (path, params) => read(path, params, JSON.rawJSON && exact);

// logIn trades the code in a link for a token that can only read, kept for this tab.
export async function logIn(code) {
  const headers = { "Content-Type": "application/json" };
  const { token } = await request("/v1/sessions", { method: "POST", headers, body: JSON.stringify({ code }) });
  sessionStorage.setItem("token", token);
}
