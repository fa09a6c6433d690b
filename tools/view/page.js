// The page around the plots. The view state is in the URL fragment, so that the browser's Back
// undoes a zoom.

const plots = [new HeapMap(elements.map), new UsageChart(elements.usage), new MovesChart(elements.moves)];

function navigateTo(times = [], addresses = [], number = view.number) {
  const formatRange = (ends) => ends.map((end) => Math.max(0, Math.round(end))).join("-");
  location.hash = `allocator=${number}&events=${formatRange(times)}&addresses=${formatRange(addresses)}`;
}

function parseRange(text, limit) {
  const [from, to] = (text ?? "").split("-").map(Number);
  return from >= 0 && from < to && from < limit ? [from, Math.min(to, limit)] : [0, limit];
}

async function renderPage() {
  const fragment = location.hash, parameters = new URLSearchParams(fragment.slice(1));
  const requested = Number(parameters.get("allocator") ?? data.replays.findIndex((replay) => replay.refusedCount));
  const number = requested in data.replays ? requested : 0;
  const replay = await loadReplay(number), isNew = number !== view?.number;
  if (fragment !== location.hash) return;
  const times = parseRange(parameters.get("events"), replay.events);
  const addresses = parseRange(parameters.get("addresses"), replay.bytes);
  view = { replay, number, times, addresses };
  if (isNew) showText(replay);
  elements.zoomOut.disabled = elements.zoomReset.disabled =
    getSpan(times) === replay.events && getSpan(addresses) === replay.bytes;
  for (const plot of plots) plot.draw(replay);
  document.body.inert = false;
  document.body.dataset.fragment = fragment;
}

function showText(replay) {
  const hasFailures = replay.failures.time.length > 0, onDemandBytes = findMax(replay.frames.onDemandBytes);
  elements.title.textContent = document.title = data.trace;
  fillElement(elements.tabs, data.replays, ({ label }, number) =>
    createElement("button", label, { ariaPressed: number === view.number, onclick: () => switchReplay(number) }));
  fillElement(elements.warnings, replay.warnings, (text) => createElement("p", text));
  fillElement(elements.statistics, replay.statistics, ([name, value, note]) => createElement("div", [
    createElement("dt", name),
    createElement("dd", [formatValue(value), createElement("small", note)],
                  { className: name === "Failed requests" && hasFailures ? "failure" : "" }),
  ]));
  for (const plot of plots) {
    fillElement(plot.element.parentNode.querySelector("ul"), Object.entries(plot.getLegend(replay)),
                ([label, color]) => createElement("li", label, { style: `--color: ${color}` }));
  }
  elements.movesHint.textContent =
    "Logarithmic" + (onDemandBytes ? format`; up to ${onDemandBytes} outside the steps` : "");
  elements.movesSection.hidden = !replay.isRelocatable;
  elements.failuresHint.textContent = `${replay.failureSummary}. Select one to see it.`;
  elements.failuresSection.hidden = !hasFailures;
  showTables(replay);
  closeDetails();
}

// Keeps the zoom. Each allocator numbers its own events, so the range is converted through frames.
async function switchReplay(number) {
  const { name, frames, events } = await loadReplay(number);
  if (elements.zoomReset.disabled) return navigateTo([], [], number);
  if (name === view.replay.name) return navigateTo(view.times, view.addresses, number);
  const [from, to] = view.times;
  navigateTo([(frames.time[getFrame(from) - 1] ?? -1) + 1, (frames.time[getFrame(to - 1)] ?? events) + 1], [], number);
}

// The details stay open until they are closed, and the table of live blocks moves to `time`.
function showDetails(time, text) {
  elements.detailsText.textContent = text;
  elements.details.hidden = false;
  elements.liveEvent.value = Math.floor(time);
  showLiveBlocks();
}

const closeDetails = () => (elements.details.hidden = true);

function selectFailure({ index, time, line, size, free, largest, reason, site }) {
  const blocking = view.replay.blocking[index] ?? [];
  showDetails(time, joinLines([
    format`Trace line ${line}: ${size} bytes for ${site}: ${reason}`,
    format`free ${free}, largest free ${largest}`,
    blocking.length && format`Blocks that separate the free space: ${blocking.length}`,
    ...blocking.map(({ size, offset, line, site, is_immovable }) =>
      format`${size} bytes at offset ${offset}, trace line ${line}, ${site}${is_immovable ? ", pinned or fixed" : ""}`),
  ]));
  navigateTo([time - 150, time + 50]);
  elements.map.focus({ preventScroll: true });
  elements.map.scrollIntoView({ block: "center" });
}

onhashchange = onresize = renderPage;
renderPage();
