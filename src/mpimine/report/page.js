for (const section of document.querySelectorAll("section")) {
  const body = section.querySelector("tbody");
  const heads = [...section.querySelectorAll("th")];

  section.querySelector("input")?.addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });

  heads.forEach((head, column) => head.addEventListener("click", () => {
    const sign = head.getAttribute("aria-sort") === "descending" ? 1 : -1;
    heads.forEach((other) => other.removeAttribute("aria-sort"));
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const key = ({ cells }) => ("value" in cells[column].dataset ? Number(cells[column].dataset.value) : cells[column].textContent);
    body.append(...[...body.rows].sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b)))));
  }));
}
