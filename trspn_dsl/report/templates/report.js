"use strict";

for (const buttons of document.querySelectorAll(".buttons")) {
  buttons.hidden = false;
  buttons.addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    for (const part of buttons.parentElement.querySelectorAll("details")) part.open = Boolean(target.dataset.open);
  });
}

// Each node and arc of the network has a class rowN for every variable that it touches.
for (const picture of document.querySelectorAll(".network")) {
  const rowsOf = (part) => [...part.classList].filter((name) => name.startsWith("row"));
  const pick = (node) => {
    const [row] = node ? rowsOf(node) : [];
    const near = new Set([row, ...[...picture.querySelectorAll(`.edge.${row}`)].flatMap(rowsOf)]);
    for (const part of picture.querySelectorAll(".node, .edge")) {
      const rows = rowsOf(part);
      const kept = part.matches(".edge") ? rows.includes(row) : near.has(rows[0]);
      part.classList.toggle("dimmed", Boolean(row) && rows.length > 0 && !kept);
    }
  };
  picture.addEventListener("mouseover", ({ target }) => pick(target.closest(".node")));
  picture.addEventListener("mouseleave", () => pick(null));
}

// Paper cannot be unfolded. The tree is printed as the reader left it.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details.card:not([open])")];
  for (const card of unfolded) card.open = true;
});
addEventListener("afterprint", () => {
  for (const card of unfolded) card.open = false;
});
