// The pointer, the keyboard and the buttons. A position is { time, bytes }. The page is inert until
// it is first drawn, so `view` is always set here.

const MIN_DRAG_PIXELS = 6;
let dragStart = null;

// Scales both ranges by `factor` about a position, or else about the centre.
function zoomView(factor, position) {
  const scale = (range, center = interpolate(range, 0.5)) => range.map((end) => center + (end - center) * factor);
  const [from, to] = scale(view.times, position?.time), [low, high] = scale(view.addresses, position?.bytes);
  navigateTo([Math.floor(from), Math.ceil(to)], [low, high + 1]);
}

// The ranges that a drag selects. One that is nearly horizontal, or not in the map, keeps the addresses.
function getDragRanges(plot, position) {
  const getRange = (key) => [dragStart[key], position[key]].sort((a, b) => a - b);
  const [from, to] = getRange("time"), [low, high] = getRange("bytes");
  const isWide = plot.getX(to) - plot.getX(from) > MIN_DRAG_PIXELS;
  const isTall = plot instanceof HeapMap && plot.getY(low) - plot.getY(high) > 3 * MIN_DRAG_PIXELS;
  return (isWide || isTall) &&
    { times: isWide ? [Math.floor(from), Math.ceil(to)] : view.times, addresses: isTall && [low, high] };
}

function clearCursor() {
  elements.tooltip.hidden = true;
  for (const { overlay, width, height } of plots) overlay.clearRect(0, 0, width, height);
}

// Draws the cursor at `position` in `plot`, and shows the tooltip beside it. Returns its text.
function showCursor(plot, position) {
  const { tooltip } = elements, origin = plot.getOrigin(), x = plot.getX(position.time), y = plot.getY(position.bytes);
  clearCursor();
  for (const { overlay, height } of plots) fillRectangle(overlay, COLORS.foreground + "60", x, 0, 1, height);
  plot.overlay.fillRect(x - 5, y, 11, 1);
  tooltip.textContent = joinLines(plot.inspectPosition(view.replay, position));
  tooltip.hidden = false;
  const getCoordinate = (anchor, size, limit) =>
    `${Math.max(0, anchor + size + 30 < limit ? anchor + 14 : anchor - size - 14)}px`;
  tooltip.style.left = getCoordinate(origin.x + x, tooltip.offsetWidth, innerWidth);
  tooltip.style.top = getCoordinate(origin.y + y, tooltip.offsetHeight, innerHeight);
  return tooltip.textContent;
}

function handleKey(plot, event) {
  const ranges = { time: view.times, bytes: plot.byteRange };
  const isInside = (value, [min, max]) => value >= min && value < max;
  if (!isInside(plot.cursor?.time, view.times) || !isInside(plot.cursor.bytes, plot.byteRange)) {
    plot.cursor = { time: Math.floor(interpolate(view.times, 0.5)) + 0.5, bytes: interpolate(plot.byteRange, 0.5) };
  }
  const { cursor } = plot;
  function moveCursor(key, direction) {
    const [min, max] = ranges[key], step = Math.ceil((max - min) / (event.shiftKey ? 10 : 200));
    cursor[key] = clamp(cursor[key] + direction * step, min + 0.5, max - 0.5);
    showCursor(plot, cursor);
  }
  const action = {
    ArrowLeft: () => moveCursor("time", -1),
    ArrowRight: () => moveCursor("time", 1),
    ArrowDown: () => moveCursor("bytes", -1),
    ArrowUp: () => moveCursor("bytes", 1),
    "+": () => zoomView(1 / 3, cursor),
    "-": () => zoomView(3, cursor),
    Enter: () => showDetails(cursor.time, showCursor(plot, cursor)),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

for (const plot of plots) {
  Object.assign(plot.element, {
    onkeydown: (event) => handleKey(plot, event),
    onblur: clearCursor,
    onpointerleave: clearCursor,
    onpointercancel: () => (dragStart = null),
    ondblclick: () => navigateTo(),
    onpointerdown(event) {
      if (event.button !== 0) return;
      dragStart = plot.getPosition(event);
      this.setPointerCapture(event.pointerId);
    },
    onpointermove(event) {
      const position = plot.getPosition(event), selection = dragStart && getDragRanges(plot, position);
      if (!selection) return showCursor(plot, position);
      clearCursor();
      const [left, right] = selection.times.map(plot.getX, plot);
      const [bottom, top] = (selection.addresses || plot.byteRange).map(plot.getY, plot);
      fillRectangle(plot.overlay, COLORS.foreground + "40", left, top, right - left, bottom - top);
    },
    onpointerup(event) {
      if (!dragStart) return;
      const position = plot.getPosition(event), selection = getDragRanges(plot, position);
      dragStart = null;
      if (selection) navigateTo(selection.times, selection.addresses || view.addresses);
      else showDetails(position.time, showCursor(plot, position));
    },
  });
}
elements.zoomIn.onclick = () => zoomView(1 / 3);
elements.zoomOut.onclick = () => zoomView(3);
elements.zoomReset.onclick = () => navigateTo();
elements.detailsClose.onclick = closeDetails;
addEventListener("input", showLiveBlocks);
addEventListener("keydown", (event) => event.key === "Escape" && closeDetails());
