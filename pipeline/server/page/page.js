import { byId, call, element } from "./common.js";
import "./photos.js";
import { seriesBox } from "./releases.js";

const tabs = [...document.querySelectorAll("[role=tab]")];

function open(chosen) {
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab === chosen);
    byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  chosen.focus();
  loadReleases();
}

async function loadReleases() {
  const panel = byId("releases-panel");
  try {
    const lists = Object.entries((await call("v1/releases")).lists);
    panel.replaceChildren(...lists.map(([name, series]) => seriesBox(name, series)));
    if (!lists.length) panel.append(element("p", {}, "No release is served. Publish one, and start the server with its target."));

    const select = byId("series");
    const chosen = select.value;
    const names = lists.filter(([, series]) => series.keywords).map(([name]) => name);
    select.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
    byId("keywords").hidden = !names.length;
  } catch (error) {
    panel.replaceChildren(element("p", { class: "error" }, error.message));
  }
}

for (const [number, tab] of tabs.entries()) {
  tab.addEventListener("click", () => open(tab));
  tab.addEventListener("keydown", (event) => {
    if (event.key === "ArrowLeft" || event.key === "ArrowRight") open(tabs[1 - number]);
  });
}
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  loadReleases();
});
loadReleases();
