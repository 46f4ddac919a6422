"use strict";
{
  // On a touch screen, dragging must scroll the page.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  const PRINTED_WIDTH = 680;

  function draw(width) {
    for (const chart of document.querySelectorAll(".chart")) {
      const wanted = width ?? chart.clientWidth;
      if (chart.closest("details:not([open])") || chart.layout?.width === wanted) continue;
      const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
      const sized = { ...layout, dragmode, width: wanted, height: chart.clientHeight };
      Plotly.newPlot(chart, data, sized, { displayModeBar: false });
    }
  }

  let unfolded = null;
  const redraw = () => unfolded || draw();
  addEventListener("beforeprint", () => {
    unfolded = [...document.querySelectorAll("details:not([open])")];
    for (const section of unfolded) section.open = true;
    draw(PRINTED_WIDTH);
  });
  addEventListener("afterprint", () => {
    for (const section of unfolded ?? []) section.open = false;
    unfolded = null;
    draw();
  });
  addEventListener("resize", redraw);
  addEventListener("toggle", redraw, true);
  draw();
}
