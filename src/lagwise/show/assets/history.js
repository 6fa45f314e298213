// The reader's choices are kept in the address, so that Back, a reload and a copied address work.
const FILTERS = ["status", "cause", "effect"];
const usualStatus = $("#status [selected]").value;

// A choice of a series or pair is a step that Back undoes; a filter only amends the present one.
function remember(isStep) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, $(`#${name}`).value]));
  const closed = (focused ?? picked) !== null && !panel.matches(".open") ? "yes" : null;
  const state = { series: focused, pair: picked, ...filters, closed };
  if (state.status === usualStatus) delete state.status;
  const hash = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value !== null && value !== ""))}`;
  if (hash === (location.hash || "#")) return;
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", hash);
  } catch {
    // A page in a mail program's or a notebook's frame may have no history.
  }
}

function recall() {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const name of FILTERS) $(`#${name}`).value = state.get(name) ?? "";
  if (!$("#status").value) $("#status").value = usualStatus;
  const node = nodes.find((one) => String(one) === state.get("series")) ?? null;
  const pair = state.get("pair") ? pairOf.get(Number(state.get("pair"))) : undefined;
  chooseNode(node);
  if (pair) choosePair(pair);
  panel.classList.toggle("open", (node !== null || pair !== undefined) && !state.has("closed"));
}

function setUpHistory() {
  for (const name of FILTERS) {
    $(`#${name}`).addEventListener("input", () => {
      pairsTable.restart();
      remember(false);
    });
  }
  // A link within the page would overwrite the address.
  for (const link of all('a[href^="#"]')) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const section = Object.assign($(link.getAttribute("href")), { tabIndex: -1 });
      section.focus({ preventScroll: true });
      section.scrollIntoView();
    });
  }
  addEventListener("popstate", recall);
  recall();
}
