// Shared by charts.js and graphs.js, which follow this file in one script.
// Strings only ever become text nodes, so users' ids and labels cannot become markup.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const clip = (text, most) => ([...text].length > most ? [...text].slice(0, most - 1).join("") + "…" : text);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Pictures are drawn at their box's real width, so that text keeps its size on a phone.
const painters = new WeakMap();
const repaint = (box) => {
  const painter = painters.get(box);
  if (box.clientWidth && box.clientWidth !== painter.width) {
    painter.width = box.clientWidth;
    box.replaceChildren(painter.draw(painter.width));
  }
};
addEventListener("resize", () => document.querySelectorAll(".chart, .picture").forEach((box) => painters.has(box) && repaint(box)));

function paint(box, draw) {
  painters.set(box, { draw });
  repaint(box);
}
