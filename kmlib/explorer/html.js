// Show the HTML in `value`, and send changes of its fields to Python.
function render({ model, el }) {
  el.classList.add("kmlib-html", "tex2jax_ignore", "mathjax_ignore");
  el.dataset.lmSuppressShortcuts = "true"; // typing here is no command to JupyterLab
  let drawing = false;
  function draw() {
    const field = el.contains(document.activeElement) && document.activeElement;
    drawing = true; // a field that is removed while it is typed in reports a change
    el.innerHTML = model.get("value");
    drawing = false;
    const again = field && el.querySelector(`[data-key="${field.dataset.key}"]`);
    if (again?.type === "text") again.value = field.value;
    if (again) again.focus({ preventScroll: true });
  }
  el.addEventListener("change", ({ target }) => {
    const value = target.type === "checkbox" ? target.checked : target.value;
    if (!drawing) model.send({ key: Number(target.dataset.key), value });
  });
  model.on("change:value", draw);
  draw();
}

export default { render };
