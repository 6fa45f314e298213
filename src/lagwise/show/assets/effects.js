// Shows one cause at a time. The choice is in the address, so Back and a reload keep it.
const chooser = document.querySelector("#cause");
const causeSections = [...document.querySelectorAll("section.cause")];

function showCause() {
  const wanted = location.hash.replace("#cause=", "");
  const shown = causeSections.find((section) => section.dataset.cause === wanted) || causeSections[0];
  for (const section of causeSections) section.hidden = section !== shown;
  chooser.value = shown.dataset.cause;
}

chooser.addEventListener("change", () => { location.hash = `cause=${chooser.value}`; });
addEventListener("hashchange", showCause);
chooser.parentElement.hidden = causeSections.length < 2;
showCause();
