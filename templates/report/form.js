
// The form. `explain` is the generated scorer's, above; the block keeps our names from its names.
{
  const form = document.querySelector("form");
  const answer = document.querySelector("#answer");
  const cards = new Map(
    [...document.querySelectorAll(".rule")].map((card) => [JSON.parse(card.dataset.rule), card]),
  );

  const typedRow = () => {
    const row = new Map();
    for (const { control, dataset } of form.querySelectorAll("label")) {
      const column = JSON.parse(dataset.column);
      // A half-typed date reads as empty, which would pass for missing.
      if (control.validity.badInput) throw new TypeError(`column "${column}": finish the date`);
      row.set(column, control.matches("select") ? JSON.parse(control.value) : control.value);
    }
    return row;
  };

  const decide = () => {
    document.querySelector(".rule[aria-current]")?.removeAttribute("aria-current");
    let card;
    try {
      card = cards.get(explain(typedRow())[2]);
    } catch (error) {
      answer.className = "unreadable";
      answer.textContent = `No answer: ${error.message.replace("got string", "got")}`;
      return;
    }
    card.setAttribute("aria-current", "true");
    const link = document.createElement("a");
    link.href = `#${card.id}`;
    link.textContent = card.querySelector("h3 span").textContent;
    const confidence = card.querySelector("dd:last-of-type b");
    const reason = document.createElement("p");
    reason.append(link, confidence ? `, confidence ${confidence.textContent}` : "");
    answer.className = "";
    answer.replaceChildren(card.querySelector(".label").cloneNode(true), reason);
  };

  form.addEventListener("input", decide);
  form.addEventListener("keyup", (event) => event.target.matches("[type=date]") && decide());
  form.addEventListener("submit", (event) => event.preventDefault());
  decide();
}
