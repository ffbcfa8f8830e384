import { byId, call, element, percent } from "./common.js";

const LABELS_SHOWN = 3;
const MIN_CONFIDENCE = 0.08; // of a keyword; a small vocabulary has few that fit
let photos = []; // each has its file, its card, the last answers, and perhaps a corrected class
let classes = []; // as the server understood the names
let namesUsed = "";
let runs = 0; // a newer run stops an older one

function say(text, isError = false) {
  byId("status").textContent = text;
  byId("status").className = isError ? "error" : "";
}

function add(files) {
  for (const file of files) {
    const caption = element("figcaption");
    const image = element("img", { src: URL.createObjectURL(file), alt: file.name });
    const photo = { file, image, caption, labels: [], tags: [], corrected: null, error: "" };
    photos.push(photo);
    byId("cards").append(element("figure", {}, image, caption));
    draw(photo);
  }
  run();
}

function correct(photo, id) {
  photo.corrected = photo.corrected === id ? null : id;
  draw(photo);
  run();
}

function chosenLabel(photo) {
  return classes.find(({ id }) => id === photo.corrected) ?? photo.labels[0];
}

function draw(photo) {
  const hadFocus = photo.caption.contains(document.activeElement) && document.activeElement.value;
  const chosen = chosenLabel(photo);
  const shown = photo.labels.slice(0, LABELS_SHOWN);
  if (chosen && !shown.some(({ id }) => id === chosen.id)) shown.unshift(chosen);
  const choices = shown.map(({ id, name, confidence }) => {
    const text = id === photo.corrected ? `${name} ✓` : `${name} ${percent(confidence)}`;
    const attributes = { value: id, "aria-pressed": id === chosen.id, click: () => correct(photo, id) };
    return element("button", attributes, text);
  });
  if (shown.length && classes.length > shown.length) {
    const change = (event) => correct(photo, event.target.value);
    const options = classes.map(({ id, name }) => new Option(name, id));
    const attributes = { "aria-label": `Another name for ${photo.file.name}`, change };
    choices.push(element("select", attributes, new Option("More…", ""), ...options));
  }
  photo.caption.replaceChildren(
    element("small", {}, photo.file.name),
    element("div", { class: "row" }, ...choices),
    element("p", { class: photo.error ? "error" : "keywords" }, photo.error || photo.tags.join(", ")),
  );
  if (hadFocus) choices.find(({ value }) => value === hadFocus)?.focus();
}

async function ask(photo, names, series) {
  const form = new FormData();
  form.append("photos", photo.file);
  const answers = { labels: [], tags: [], error: "" };
  if (series) {
    const { images } = await call(`v1/${encodeURIComponent(series)}/tags`, form);
    answers.tags = images[0].tags.filter(({ confidence }) => confidence >= MIN_CONFIDENCE).map(({ tag }) => tag);
  }
  if (names) {
    form.append("classes", names);
    for (const example of photos.filter(({ corrected }) => corrected)) {
      form.append("examples", example.file);
      form.append("example_classes", example.corrected);
    }
    const answer = await call("v1/labels", form);
    classes = answer.classes;
    answers.labels = answer.images[0].labels;
  }
  return answers;
}

async function run() {
  const thisRun = ++runs;
  const lines = byId("names").value.split("\n").map((line) => line.trim());
  const names = [...new Set(lines)].filter(Boolean).join("\n");
  const series = byId("series").value;
  byId("clear").disabled = !photos.length;
  if (!photos.length) return say("Add some photos.");
  if (!names && !series) return say("Type some names, and then label the photos.");
  if (names !== namesUsed) {
    for (const photo of photos) if (!lines.includes(photo.corrected)) photo.corrected = null;
    namesUsed = names;
  }
  byId("download").disabled = true;
  for (const [number, photo] of photos.entries()) {
    say(`Reading photo ${number + 1} of ${photos.length}. The first takes longest.`);
    const answers = await ask(photo, names, series).catch(({ message }) => ({ labels: [], tags: [], error: message }));
    if (thisRun !== runs) return;
    draw(Object.assign(photo, answers));
  }
  const failed = photos.filter(({ error }) => error).length;
  const examples = photos.filter(({ corrected }) => corrected).length;
  say(`Done: ${photos.length - failed} of ${photos.length} photos. Corrections used as examples: ${examples}.`, failed > 0);
  byId("download").disabled = false;
}

// The apostrophe keeps a spreadsheet from running a cell as a formula.
const cell = (text) => `"${String(text).replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;

function download() {
  const rows = [["image", "name", "confidence", "corrected", "keywords"]];
  for (const photo of photos) {
    const label = chosenLabel(photo);
    const corrected = photo.corrected ? "yes" : "no";
    rows.push([photo.file.name, label?.name ?? "", label?.confidence ?? "", corrected, photo.tags.join(", ")]);
  }
  const text = rows.map((row) => row.map(cell).join(",") + "\r\n").join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: "labels.csv" }).click();
}

function clear() {
  for (const { image } of photos) URL.revokeObjectURL(image.src);
  photos = [];
  byId("cards").replaceChildren();
  byId("download").disabled = true;
  run();
}

byId("files").addEventListener("change", (event) => {
  add([...event.target.files]);
  event.target.value = "";
});
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  add([...event.dataTransfer.files]);
});
byId("run").addEventListener("click", run);
byId("series").addEventListener("change", run);
byId("download").addEventListener("click", download);
byId("clear").addEventListener("click", clear);
