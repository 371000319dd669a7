// Pictures of graphs, and the explorer that steps through one graph's snapshots. See drawing.py for the data.

const item = (kind, change, ...children) => svg("g", { class: `item ${kind} ${change}${change && " edited"}` }, children);

function tag(x, y, text, boxed) {
  const width = 7 * text.length + 8;
  return text && [
    boxed && svg("rect", { x: x - width / 2, y: y - 8, width, height: 16, rx: 4 }),
    svg("text", { class: "tag", x, y }, text),
  ];
}

// The line of an edge, its arrowhead, and where its label goes. Opposite arrows bend apart.
function edgeShape(from, to, directed, bent) {
  if (from === to) {
    const cy = from.y + from.ry + 4;
    return [svg("circle", { class: "stroke", cx: from.x, cy, r: 10 }), from.x, cy + 19];
  }
  const bend = bent ? 0.15 : 0;
  const [cx, cy] = [(from.x + to.x) / 2 + bend * (to.y - from.y), (from.y + to.y) / 2 - bend * (to.x - from.x)];
  const shapes = [svg("path", { class: "stroke", d: `M${from.x},${from.y}Q${cx},${cy} ${to.x},${to.y}` })];
  if (directed) {
    const angle = Math.atan2(to.y - cy, to.x - cx);
    const reach = 1 / Math.hypot(Math.cos(angle) / to.rx, Math.sin(angle) / to.ry);
    const transform = `translate(${to.x},${to.y}) rotate(${(angle * 180) / Math.PI})`;
    shapes.push(svg("path", { class: "head", transform, d: `M${-reach},0l-9,-4.5v9z` }));
  }
  return [shapes, (from.x + to.x) / 4 + cx / 2, (from.y + to.y) / 4 + cy / 2];
}

// Side 0 is the query and side 1 its counterfactual. A `plain` picture has dots for nodes and no labels.
function picture(drawing, side, width, name, plain = false) {
  const height = Math.round(plain ? 0.62 * width : Math.min(440, width));
  const nodes = drawing.nodes.map(([name, x, y, text, look]) => {
    text = plain ? "" : text;
    const ry = text ? (width < 420 ? 8 : 9.5) : width < 200 ? 2.2 : 3.5;
    return { name, x, y, text, look, ry, rx: Math.max(ry, 3.1 * text.length + 2) };
  });
  const [padX, padY] = plain ? [14, 16] : [Math.max(14, ...nodes.map((node) => node.rx)) + 16, 40];
  for (const node of nodes) [node.x, node.y] = [padX + node.x * (width - 2 * padX), padY + node.y * (height - 2 * padY) - (plain ? 4 : 6)];
  const pairs = new Set(drawing.edges.map(([source, target]) => `${source} ${target}`));
  const layers = { lines: [], editedLines: [], tags: [], editedTags: [], nodes: [] };
  for (const [source, target, [change, labels, tags]] of drawing.edges) {
    if (labels[side] === null) continue;
    const [from, to] = [nodes[source], nodes[target]];
    const [shapes, x, y] = edgeShape(from, to, drawing.directed, pairs.has(`${target} ${source}`));
    const title = () => svg("title", {}, `${from.name} ${drawing.directed ? "→" : "–"} ${to.name} ${labels[side]} ${change}`);
    layers[change ? "editedLines" : "lines"].push(item("edge", change, title(), shapes));
    if (tags[side] && !plain) layers[change ? "editedTags" : "tags"].push(item("label", change, title(), tag(x, y, tags[side], change)));
  }
  for (const { name, x, y, rx, ry, text, look: [change, labels, tags] } of nodes) {
    if (labels[side] === null) continue;
    const outline = svg("rect", { x: x - rx, y: y - ry, width: 2 * rx, height: 2 * ry, rx: change === "added" ? 0 : ry });
    const words = !plain && [svg("text", { x, y }, text), tag(x, y - ry - 7, tags[side])];
    layers.nodes.push(item("node", change, svg("title", {}, `${name} ${labels[side]} ${change}`), outline, words));
  }
  const frame = { viewBox: `0 0 ${width} ${height}`, class: drawing.crowded ? "crowded" : "", role: "img", "aria-label": name };
  return svg("svg", frame, Object.values(layers));
}

function legend(drawing) {
  const looks = [...drawing.nodes, ...drawing.edges].map((each) => each.at(-1));
  const labels = looks.flatMap(([, labels]) => labels).filter(Boolean);
  const sample = (change, sign) =>
    svg("svg", { width: 58, height: 18 }, item("sample", change, svg("path", { class: "stroke", d: "M0,9h58" }), tag(29, 9, sign, true)));
  return [
    ...Object.entries(data.signs).map(([change, sign]) => looks.some((look) => look[0] === change) && [sample(change, sign), change]),
    labels.some((label) => label.startsWith("w=")) && "w is a weight other than 1",
    labels.some((label) => label.includes("‹")) && "types are in ‹brackets›",
  ].filter(Boolean).map((content) => html("li", {}, content));
}

function whatChanged(before, now) {
  if (!before) return `Class ${now.class} in snapshot ${now.snapshot}.`;
  const graph = (entry) => (entry.counterfactual === null ? "none" : `graph ${entry.counterfactual}`);
  const ofClass = before.class === now.class ? `the class stayed ${now.class}` : `the class changed from ${before.class} to ${now.class}`;
  const ofOther =
    before.counterfactual === now.counterfactual ? `stayed ${graph(now)}` : `changed from ${graph(before)} to ${graph(now)}`;
  return `From snapshot ${before.snapshot} to ${now.snapshot}, ${ofClass}, and the first counterfactual ${ofOther}.`;
}

function showRoute(entry, route) {
  const { drawing, outcome } = route;
  const minimal = route !== entry.routes.at(-1);
  byId("query-title").textContent = entry.title;
  byId("outcome-title").textContent = outcome;
  byId("outcome").parentElement.hidden = !outcome;
  paint(byId("query"), (width) => picture(drawing, 0, width, entry.title));
  paint(byId("outcome"), (width) => picture(drawing, 1, width, outcome));
  byId("marks").replaceChildren(...legend(drawing));
  byId("drawing-note").textContent =
    `${drawing.note} ${outcome && !minimal ? "The counterfactual’s nodes carry the ids of the query’s nodes that they match." : ""}`.trim();
  byId("heading").textContent = route.heading;
  byId("sentences").replaceChildren(...route.sentences.map((sentence) => html("li", {}, sentence)));
  const notes = [
    route.more && `And ${route.more.toLocaleString("en")} more, which dygrace show${minimal ? "" : " --retrieved"} lists.`,
    !minimal && entry.uncertain && `Uncertain: ${entry.uncertain}.`,
    !minimal && outcome && "These edits lead to a real graph, so they are usually more than the class needs.",
    entry.unedited && `No minimal edits: ${entry.unedited}.`,
    entry.routes.length === 1 && !entry.unedited && ["For minimal edits, run ", html("code", {}, "dygrace edit RUN --oracle FILE.py:NAME"), "."],
  ];
  byId("edits-note").replaceChildren(...notes.filter(Boolean).flatMap((note) => [note, " "].flat()));
}

const explorer = { entries: [], step: 0, route: null };

function press(group, chosen) {
  [...group.children].forEach((each, at) => each.setAttribute("aria-pressed", at === chosen));
}

function button(attributes, onclick, ...children) {
  return Object.assign(html("button", { type: "button", ...attributes }, children), { onclick });
}

function showStep(step) {
  const { entries } = explorer;
  const entry = entries[(explorer.step = step)];
  const [timeline, tabs] = [byId("timeline"), byId("routes")];
  press(timeline, step);
  timeline.scrollLeft = timeline.children[step].offsetLeft + (timeline.children[step].offsetWidth - timeline.clientWidth) / 2;
  byId("earlier").disabled = step === 0;
  byId("later").disabled = step === entries.length - 1;
  byId("change").textContent = whatChanged(entries[step - 1], entry);
  const choose = (at) => {
    press(tabs, at);
    showRoute(entry, entry.routes[at]);
  };
  tabs.replaceChildren(...entry.routes.map(({ name }, at) => button({}, () => { explorer.route = name; choose(at); }, name)));
  choose(Math.max(0, entry.routes.findIndex(({ name }) => name === explorer.route)));
  byId("ranking").hidden = !entry.rows.length;
  byId("ranks").replaceChildren(
    ...entry.rows.map((row) => html("tr", {}, row.map((cell, at) => html("td", {}, at === 4 ? cell.toFixed(3) : String(cell))))),
  );
}

function showGraph(entries) {
  explorer.entries = entries;
  byId("history").hidden = byId("steps").hidden = entries.length === 1;
  byId("timeline").replaceChildren(
    ...entries.map((entry, at) => {
      const before = entries[at - 1] ?? entry;
      const ofClass = html("small", {}, before.class !== entry.class && html("b", {}, "◆ "), `class ${entry.class}`);
      const ofOther = html("small", {}, before.counterfactual !== entry.counterfactual && "◇ ", entry.counterfactual ?? "none");
      const attributes = { class: `c${data.classes.indexOf(entry.class) % 10}`, title: whatChanged(entries[at - 1], entry) };
      return button(attributes, () => showStep(at), entry.snapshot, ofClass, ofOther);
    }),
  );
  const edited = entries.findLastIndex((entry) => entry.routes.length > 1);
  showStep(edited < 0 ? entries.length - 1 : edited);
}

if (data.graphs.length) {
  const picker = byId("graph");
  for (const [id, entries] of data.graphs) {
    const flips = entries.filter((entry, at) => at && entry.class !== entries[at - 1].class).length;
    const story = flips ? `${flips} class change${flips > 1 ? "s" : ""}` : `class ${clip(entries[0].class, 20)}`;
    picker.append(html("option", { value: id }, `${clip(id, 40)} (${story})`));
  }
  byId("explorer").hidden = false;
  picker.onchange = () => showGraph(data.graphs[picker.selectedIndex][1]);
  byId("earlier").onclick = () => showStep(explorer.step - 1);
  byId("later").onclick = () => showStep(explorer.step + 1);
  picker.onchange();
}

document.querySelectorAll("#servers .picture").forEach((box, at) => {
  const drawing = data.portraits[at];
  paint(box, (width) => picture(drawing, 0, width, box.nextElementSibling.textContent, true));
  if (drawing.partial) box.nextElementSibling.append(html("small", {}, "part of the graph"));
});
