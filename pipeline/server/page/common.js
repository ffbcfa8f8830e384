export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;

// Strings become text nodes, so nothing that a user typed is ever read as HTML.
export function element(tag, attributes = {}, ...children) {
  const isDrawing = ["svg", "text", "line", "polyline", "circle"].includes(tag);
  const node = isDrawing
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export async function call(path, body) {
  const token = byId("token").value.trim();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(path, { method: body ? "POST" : "GET", body, headers });
  byId("login").hidden = reply.status !== 401;
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.detail);
  return answer;
}
