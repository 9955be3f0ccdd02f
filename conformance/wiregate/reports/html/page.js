// The page is complete without this: it adds the filters and the copy buttons.
const form = document.getElementById("filters");
const rules = [...document.querySelectorAll(".rule")].map((element) => ({
  element,
  id: element.querySelector("code").textContent,
  text: element.textContent.toLowerCase(),
}));

function filter() {
  const { show, area, level, words, shown } = form.elements;
  const terms = words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = ({ dataset }) =>
    ["", ...dataset.show.split(",")].includes(show.value) &&
    ["", dataset.area].includes(area.value) &&
    ["", dataset.level].includes(level.value);
  const found = ({ text }) => terms.every((term) => text.includes(term));
  const named = ({ id }) => terms.length > 0 && terms.every((term) => id.includes(term));
  // A filter never hides a rule that is asked for by name, nor the only ones that a search finds.
  const narrowed = !terms.length || rules.some((rule) => chosen(rule.element) && found(rule));
  for (const rule of rules) {
    rule.element.hidden = !(named(rule) || (found(rule) && (chosen(rule.element) || !narrowed)));
  }
  for (const section of document.querySelectorAll(".area")) {
    section.hidden = !section.querySelector(".rule:not([hidden])");
  }
  shown.value = `${rules.filter(({ element }) => !element.hidden).length} of ${rules.length} rules`;
}

async function copy(button) {
  const command = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    // A page on plain http, or in a sandboxed frame, may not use the clipboard.
    getSelection().selectAllChildren(command);
    button.textContent = "Selected";
  }
}

form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
filter();

for (const button of document.querySelectorAll(".replay button")) {
  button.hidden = false;
  button.addEventListener("click", () => copy(button));
  button.addEventListener("blur", () => (button.textContent = "Copy"));
}

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== form.elements.words) {
    event.preventDefault();
    form.elements.words.focus();
  }
});
