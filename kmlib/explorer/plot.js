// Draw the figure in `value` with plotly.js, and send clicks, lassos and zooms to Python.
const CONFIG = {
  displaylogo: false,
  typesetMath: false,
  doubleClick: "autosize",
  showTips: false,
  modeBarButtons: [["lasso2d", "select2d", "zoom2d", "pan2d", "autoScale2d", "toImage"]],
};

function listen(frame, model) {
  frame.on("plotly_click", ({ points }) => model.send({ row: points[0].customdata }));
  frame.on("plotly_deselect", () => model.send({ row: null }));
  frame.on("plotly_legendclick", ({ data, curveNumber }) => {
    model.send({ group: data[curveNumber].meta });
    return false;
  });
  frame.on("plotly_selected", (event) => {
    const { lassoPoints, range } = event ?? {};
    if (lassoPoints) model.send({ polygon: [lassoPoints.x, lassoPoints.y] });
    if (range) {
      const [[left, right], [low, high]] = [range.x, range.y];
      model.send({ polygon: [[left, right, right, left], [low, low, high, high]] });
    }
  });
  frame.on("plotly_relayout", (change) => {
    if (!Object.keys(change).some((key) => /^[xy]axis\.(auto)?range/.test(key))) return;
    const { xaxis, yaxis } = frame.layout;
    model.send({ view: change["xaxis.autorange"] ? null : [xaxis.range, yaxis.range] });
  });
}

function render({ model, el }) {
  const frame = el.appendChild(document.createElement("div"));
  let listening = false;
  async function draw() {
    if (!el.clientWidth || !model.get("value")) return; // it is drawn when it comes into sight
    const { data, layout, config } = JSON.parse(model.get("value"));
    const size = { width: el.clientWidth, height: el.clientHeight };
    const tool = { dragmode: frame.layout?.dragmode ?? layout.dragmode };
    if (frame.layout?.legend?.orientation !== layout.legend?.orientation) {
      Plotly.purge(frame); // or the margin that a legend below took is never given back
      listening = false;
    }
    await Plotly.react(frame, data, { ...layout, ...size, ...tool }, { ...CONFIG, ...config });
    if (!listening) listen(frame, model);
    listening = true;
  }
  const sizes = new ResizeObserver(draw);
  sizes.observe(el);
  model.on("change:value", draw);
  return () => {
    sizes.disconnect();
    Plotly.purge(frame);
  };
}

export default { render };
