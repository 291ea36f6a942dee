// Show the HTML in `value`, and send changes of its fields to Python.
function render({ model, el }) {
  el.classList.add("kmlib-html", "tex2jax_ignore", "mathjax_ignore");
  el.dataset.lmSuppressShortcuts = "true"; // typing here is no command to JupyterLab
  let drawing = false;
  function draw() {
    const field = el.contains(document.activeElement) && document.activeElement;
    drawing = true; // a field loses the focus as it is removed
    el.innerHTML = model.get("value");
    drawing = false;
    const again = field && el.querySelector(`[data-key="${field.dataset.key}"]`);
    if (again?.type === "text" && field.value !== field.defaultValue) again.value = field.value;
    if (again) again.focus({ preventScroll: true });
  }
  const send = (field, value) => model.send({ key: Number(field.dataset.key), value });
  el.addEventListener("change", ({ target }) => {
    if (target.type === "checkbox") send(target, target.checked);
  });
  // Text that was carried over a redraw sets off no "change".
  function finish({ target, type, key }) {
    const typed = target.type === "text" && target.value !== target.defaultValue;
    if (typed && !drawing && (type === "focusout" || key === "Enter")) send(target, target.value);
  }
  el.addEventListener("focusout", finish);
  el.addEventListener("keydown", finish);
  model.on("change:value", draw);
  draw();
}

export default { render };
