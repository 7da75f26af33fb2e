"use strict";
// Names come from users' files, so they reach the page only as text nodes, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const NONE = -1;
const IMAGES_AT_A_TIME = 8;
const KINDS = {
  wrong_class: ["Wrong class", "on an object, but of another class"],
  poor_box: ["Poor box", "the right class, with too little overlap"],
  both: ["Class and box", "another class, with too little overlap"],
  duplicate: ["Duplicate", "on an object that is found already"],
  background: ["Background", "where there is no label"],
  miss: ["Miss", "an object with no detection"],
};
const filter = { class: null, kind: null, cell: null, limit: IMAGES_AT_A_TIME };

// Building blocks

const byId = (id) => document.getElementById(id);
const whole = (number) => number.toLocaleString("en");
const percent = (share) => (Number.isFinite(share) ? `${(100 * share).toFixed(1)}%` : "–");
const trueName = (index) => (index === NONE ? "(background)" : data.names[index]);
const detectedName = (index) => (index === NONE ? "(missed)" : data.names[index]);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.onclick = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat());
  return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const key = (ink, text) => html("span", { class: `key ${ink}` }, text);
const link = (text, onclick) => html("button", { class: "link", title: text, onclick }, text);

function table(headings, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, html("thead", {}, row("th", headings)), html("tbody", {}, rows.map((cells) => row("td", cells))));
}

function gainBar(gain, rows) {
  const most = Math.max(0.001, ...rows.map((row) => row.gain));
  return html("span", { class: "bar", style: `--share: ${(100 * gain) / most}%` }, `+${gain.toFixed(3)}`);
}

// Lines of [x, y] points by their names, from 0 to `right` and `top`.
function chart(lines, xTitle, right, top, marker) {
  const x = (value) => 44 + (460 * value) / right;
  const y = (value) => 210 - (180 * value) / top;
  const parts = [svg("text", { x: x(right / 2), y: 248, "text-anchor": "middle" }, xTitle)];
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    const tick = right > 1 ? Math.round(share * right) : share * right;
    parts.push(
      svg("line", { x1: x(0), x2: x(right), y1: y(share * top), y2: y(share * top) }),
      svg("text", { x: 38, y: y(share * top) + 5, "text-anchor": "end" }, Number((share * top).toPrecision(2))),
      svg("text", { x: x(tick), y: 229, "text-anchor": "middle" }, tick),
    );
  }
  Object.entries(lines).forEach(([name, points], index) => {
    const colour = ["var(--accent)", "var(--second)"][index];
    const placed = points.filter(([, value]) => value != null).map(([at, value]) => [x(at), y(value)]);
    parts.push(
      svg("text", { x: 44 + 110 * index, y: 18, fill: colour, "font-weight": 600 }, name),
      svg("polyline", { points: placed.join(" "), stroke: colour }),
      ...(placed.length < 50 ? placed.map(([cx, cy]) => svg("circle", { cx, cy, r: 3, fill: colour })) : []),
    );
  });
  if (marker !== undefined) parts.push(svg("line", { class: "marker", x1: x(marker), x2: x(marker), y1: y(0), y2: y(top) }));
  return svg("svg", { class: "chart", viewBox: "0 0 520 256", role: "img" }, parts);
}

// Pictures

const area = (box) => (box[2] - box[0]) * (box[3] - box[1]);
const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

// A picture with boxes. A quiet box is thin and has no tag; any other has one where it hides no tag and no other such box.
function scene(view, marks, lettersAcross) {
  const [left, top, right, bottom] = view.window;
  const [width, height] = [right - left, bottom - top];
  const letter = Math.max(width, height) / lettersAcross;
  const loud = marks.filter((mark) => !mark.quiet);
  const taken = [];

  function tag({ box, text, ink }) {
    const shown = text.length > 24 ? `${text.slice(0, 23)}…` : text;
    const [wide, tall] = [letter * (shown.length + 0.6), letter * 1.9];
    const x = Math.max(left, Math.min(box[0], right - wide));
    const small = loud.map((mark) => mark.box).filter((other) => other !== box && other[3] - other[1] < 4 * tall);
    const place = [box[1] - tall, box[3], ...(box[3] - box[1] > 4 * tall ? [Math.max(top, box[1])] : [])]
      .map((y) => [x, y, x + wide, y + tall])
      .find((spot) => spot[1] >= top && spot[3] <= bottom && ![...taken, ...small].some((other) => overlap(spot, other)));
    if (!place) return [];
    taken.push(place);
    return [
      svg("rect", { class: `tag ${ink}`, x, y: place[1], width: wide, height: tall }),
      svg("text", { x: x + 0.3 * letter, y: place[3] - 0.45 * letter, "font-size": letter / 0.6 }, shown),
    ];
  }

  function outline({ box: [x1, y1, x2, y2], text, hint, ink, quiet }) {
    const shape = { x: x1, y: y1, width: Math.max(0, x2 - x1), height: Math.max(0, y2 - y1) };
    return svg("rect", { class: `box ${ink} ${quiet ? "quiet" : "loud"}`, ...shape }, svg("title", {}, hint ?? text));
  }

  const frame = { x: left, y: top, width, height };
  const picture = view.picture ? svg("image", { ...frame, href: view.picture, preserveAspectRatio: "none" }) : [];
  const boxes = [...marks].sort((a, b) => area(b.box) - area(a.box)).map(outline); // a small box can then be pointed at
  return svg("svg", { class: "scene", viewBox: `${left} ${top} ${width} ${height}` }, picture, boxes, loud.flatMap(tag));
}

// Sections

function showErrors() {
  byId("errors-note").append(
    `Counts and recall are at a score of ${data.threshold.toFixed(2)} or more, which gives the best F1. A gain is the mAP ` +
      `at IoU ${data.iou} that mending those errors alone would bring. Like mAP it takes in every score, so an object ` +
      "that is detected too faintly counts as a miss here, but adds nothing to the gain of misses.",
  );
  const kinds = Object.entries(data.errors).sort(([, a], [, b]) => b.gain - a.gain);
  const kindRows = kinds.map(([kind, { count, gain }]) => [
    [link(KINDS[kind][0], () => goToImages({ kind })), html("small", {}, KINDS[kind][1])],
    whole(count),
    gainBar(gain, Object.values(data.errors)),
  ]);
  byId("kinds").append(table(["Kind", "Count", "Gain"], kindRows));

  const lengths = { small: "under 32", medium: "32 to 96", large: "over 96" };
  const sizeRows = Object.entries(data.sizes).map(([size, { objects, recall, gain }]) => [
    [size[0].toUpperCase() + size.slice(1), html("small", {}, `${lengths[size]} input pixels`)],
    whole(objects),
    percent(recall),
    gainBar(gain, Object.values(data.sizes)),
  ]);
  byId("sizes").append(table(["Size", "Objects", "Recall", "Gain"], sizeRows));
}

function showHistory() {
  if (!data.history.length) return;
  const points = (figure) => data.history.map((line) => [line.epoch, line[figure]]);
  const epochs = data.history.at(-1).epoch;
  const highestLoss = Math.max(0.001, ...data.history.map((line) => line.loss));
  const step = 4 * 10 ** Math.floor(Math.log10(highestLoss / 4)); // for round numbers at each quarter
  byId("history").append(
    chart({ "Training loss": points("loss") }, "Epoch", epochs, step * Math.ceil(highestLoss / step)),
    chart({ "Validation mAP": points("map") }, "Epoch", epochs, 1),
  );
}

function showClasses() {
  const step = byId("threshold").valueAsNumber;
  const { threshold, precision, recall } = data.thresholds[step];
  const points = (figure) => data.thresholds.map((line) => [line.threshold, line[figure]]);
  byId("threshold").nextElementSibling.value = threshold.toFixed(2);
  byId("overall").replaceChildren(`Precision ${percent(precision)}, recall ${percent(recall)}, over all objects.`);
  byId("tradeoff").replaceChildren(
    chart({ Precision: points("precision"), Recall: points("recall") }, "Threshold", 1, 1, threshold),
  );
  const rows = data.classes.map(({ name, objects, ap, gain, hits, detections }) => [
    link(name, () => goToImages({ class: data.names.indexOf(name) })),
    whole(objects),
    ap.toFixed(3),
    percent(hits[step] / detections[step]),
    percent(hits[step] / objects),
    gainBar(gain, data.classes),
  ]);
  byId("by-class").replaceChildren(table(["Class", "Objects", "AP", "Precision", "Recall", "Gain"], rows));
  if (data.scoredClasses > rows.length) {
    byId("classes-note").replaceChildren(`These are the ${rows.length} weakest of ${whole(data.scoredClasses)} classes.`);
  }
}

function showMatrix() {
  const isCut = data.matrix.length - 1 < data.scoredClasses;
  byId("confusion-note").append(
    `A row is a true class and a column a detected one, at a score of ${data.threshold.toFixed(2)} or more. ` +
      `${isCut ? "Only the most confused classes are here. " : ""}Click a cell to see its images.`,
  );
  const heading = (name) => html("th", { title: name }, html("span", {}, name));
  const rows = data.matrix.map((index) => {
    const cells = data.cells.filter((cell) => cell.true === index);
    const total = cells.reduce((sum, cell) => sum + cell.count, 0);
    const button = (cell) => {
      const tint = cell.true === cell.detected ? "31 111 214" : "224 86 27";
      const style = `--tint: ${tint}; --share: ${0.08 + (0.6 * cell.count) / total}`;
      return html("button", { style, title: describeCell(cell), onclick: () => goToImages({ cell }) }, whole(cell.count));
    };
    const columns = data.matrix.map((detected) => cells.filter((cell) => cell.detected === detected).map(button));
    return html("tr", {}, heading(trueName(index)), columns.map((content) => html("td", {}, content)));
  });
  const head = html("tr", {}, html("th", {}), data.matrix.map(detectedName).map(heading));
  byId("matrix").append(html("table", {}, html("thead", {}, head), html("tbody", {}, rows)));
}

const describeCell = (cell) => `${trueName(cell.true)} → ${detectedName(cell.detected)}`;

function isWanted(pair) {
  if (filter.cell) return pair.true === filter.cell.true && pair.detected === filter.cell.detected;
  const ofKind = filter.kind === null ? pair.kind !== "right" : pair.kind === filter.kind;
  return ofKind && (filter.class === null || pair.true === filter.class || pair.detected === filter.class);
}

function showImage(image) {
  function mark(pair, box, text, wrongInk) {
    const isRight = pair.kind === "right";
    const hint = isRight ? text : `${text}: ${KINDS[pair.kind][0].toLowerCase()}`;
    return { box, text, hint, ink: isRight ? "right" : wrongInk, quiet: !isWanted(pair) };
  }
  const truth = image.pairs
    .filter((pair) => pair.label)
    .map((pair) => mark(pair, pair.label, trueName(pair.true), "missed"));
  const detections = image.pairs
    .filter((pair) => pair.box)
    .map((pair) => mark(pair, pair.box, `${detectedName(pair.detected)} ${pair.score.toFixed(2)}`, "false"));
  const panel = (title, marks) => html("div", {}, html("small", {}, title), scene(image, marks, innerWidth < 900 ? 55 : 80));
  const errors = Object.entries(image.errors).map(([kind, number]) => `${KINDS[kind][0].toLowerCase()} ×${number}`);
  return html(
    "figure",
    {},
    html("figcaption", {}, html("b", {}, image.name), " ", html("span", { class: "note" }, errors.join(", "))),
    html("div", { class: "pair" }, panel("Truth", truth), panel("Prediction", detections)),
  );
}

function showImages() {
  const { cell, limit } = filter;
  const images = data.images.filter((image) => image.pairs.some(isWanted));
  const unpictured = (cell?.examples ?? []).filter((name) => !images.some((image) => image.name === name));
  byId("class").value = filter.class ?? "";
  byId("kind").value = filter.kind ?? "";
  byId("cell").hidden = !cell;
  byId("cell").replaceChildren(cell ? `${describeCell(cell)} ✕` : "");
  byId("images-note").replaceChildren(
    ...[key("right", "right"), " ", key("missed", "not found"), " ", key("false", "false detection")],
    ` ${images.length} of the ${data.images.length} images in this report match. Point at a box for its name.`,
    unpictured.length ? ` Also in: ${unpictured.join(", ")}` : "",
  );
  byId("gallery").replaceChildren(...images.slice(0, limit).map(showImage));
  byId("more").hidden = images.length <= limit;
}

function setFilter(changes) {
  Object.assign(filter, { cell: null, limit: IMAGES_AT_A_TIME }, changes);
  showImages();
}

function goToImages(wanted) {
  setFilter({ class: null, kind: null, ...wanted });
  byId("images").scrollIntoView();
}

function offerFilters() {
  const option = (value, text) => html("option", { value }, text);
  const classes = new Set(data.images.flatMap((image) => image.pairs.flatMap((pair) => [pair.true, pair.detected])));
  const listed = new Set(data.classes.map(({ name }) => name));
  const named = data.names.flatMap((name, index) => (classes.has(index) || listed.has(name) ? option(index, name) : []));
  byId("class").append(option("", "All"), ...named);
  byId("kind").append(option("", "All errors"), ...Object.entries(KINDS).map(([kind, [name]]) => option(kind, name)));
  byId("class").onchange = ({ target }) => setFilter({ class: target.value ? Number(target.value) : null });
  byId("kind").onchange = ({ target }) => setFilter({ kind: target.value || null });
  byId("cell").onclick = () => setFilter({});
  byId("more").onclick = () => setFilter({ cell: filter.cell, limit: filter.limit + 2 * IMAGES_AT_A_TIME });
}

function showSuspect(suspect, index) {
  const { label } = suspect;
  const question = {
    missing_label: `No label for ${suspect.class}?`,
    wrong_class: `${suspect.class}, not ${label?.class}?`,
    poor_box: `Box of ${suspect.class} far off?`,
  }[suspect.kind];
  const marks = [
    ...suspect.others.map((box) => ({ box, text: "another label", ink: "right", quiet: true })),
    ...(label ? [{ box: label.box, text: label.class, ink: "missed" }] : []),
    { box: suspect.box, text: `${suspect.class} ${suspect.score.toFixed(2)}`, ink: "false" },
  ];
  const source = html("small", {}, data.searched.length > 1 ? `${suspect.image} (${suspect.split})` : suspect.image);
  return html("figure", {}, scene(suspect, marks, 30), html("figcaption", {}, `${index + 1}. `, html("b", {}, question), source));
}

function showSuspects() {
  const searched = data.searched.map(({ split, images }) => `${whole(images)} images of “${split}”`).join(" and ");
  const rest = data.allSuspects > data.suspects.length ? `; here are the first ${data.suspects.length}, and --json lists all` : "";
  byId("suspects-note").append(
    ...[key("false", "the model"), " ", key("missed", "the doubted label"), " ", key("right", "other labels")],
    ` Where the model is sure and the labels disagree, the likeliest mistake first. Found ${whole(data.allSuspects)} in `,
    `${searched}${rest}.`,
  );
  byId("crops").append(...data.suspects.map(showSuspect));
}

document.querySelector("main").hidden = false;
byId("threshold").value = Math.round(100 * data.threshold);
byId("threshold").oninput = showClasses;
showErrors();
showHistory();
showClasses();
showMatrix();
offerFilters();
showImages();
showSuspects();
