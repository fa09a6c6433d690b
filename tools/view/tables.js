// Sortable tables.

const MAX_TABLE_ROWS = 200;

// Makes a table's body one tab stop, in which the arrow keys move.
function makeSelectable(rowElement, isFirst, onclick) {
  function onkeydown(event) {
    const next = { ArrowDown: rowElement.nextSibling, ArrowUp: rowElement.previousSibling }[event.key];
    if (event.key === "Enter") onclick();
    if (!next) return;
    event.preventDefault();
    [rowElement.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  }
  return Object.assign(rowElement, { tabIndex: isFirst ? 0 : -1, onclick, onkeydown });
}

// `columns` maps each heading to a key of the rows. `selectRow` is optional.
function showTable(table, columns, rows, selectRow) {
  const createCell = (tag, key, content) =>
    createElement(tag, content, { className: typeof rows[0]?.[key] === "string" ? "text" : "" });
  const body = createElement("tbody", []);
  const fillBody = () => fillElement(body, rows.slice(0, MAX_TABLE_ROWS), (row, index) => {
    const element = createElement("tr", Object.values(columns).map((key) =>
      createCell("td", key, formatValue(row[key]))));
    return selectRow ? makeSelectable(element, index === 0, () => selectRow(row)) : element;
  });
  const headings = Object.entries(columns).map(([heading, key]) => {
    function onclick() {
      const sign = cell.ariaSort === "descending" ? 1 : -1;
      for (const other of headings) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      rows = rows.toSorted((a, b) => sign * ((a[key] > b[key]) - (a[key] < b[key])));
      fillBody();
    }
    const cell = createCell("th", key, createElement("button", heading, { onclick }));
    return cell;
  });
  fillBody();
  const note = rows.length > MAX_TABLE_ROWS
    ? format`The first ${MAX_TABLE_ROWS} of ${rows.length} rows, in the sorted order` : rows.length ? "" : "None";
  table.replaceChildren(createElement("caption", note), createElement("thead", createElement("tr", headings)), body);
}

// Shows each site's bytes and blocks that are live after event `after`, less those after `before`.
function showDifference(table, after, before = -1) {
  const { start, end, size, site: sites } = view.replay.placements, rows = new Map();
  const isLive = (i, time) => start[i] <= time && time < end[i];
  for (let i = 0; i < start.length; i++) {
    const sign = isLive(i, after) - isLive(i, before), site = data.siteNames[sites[i]];
    if (!sign) continue;
    if (!rows.has(site)) rows.set(site, { site, bytes: 0, blocks: 0 });
    rows.get(site).bytes += sign * size[i];
    rows.get(site).blocks += sign;
  }
  showTable(table, { Bytes: "bytes", Blocks: "blocks", Site: "site" },
            [...rows.values()].filter((row) => row.bytes || row.blocks).sort((a, b) => b.bytes - a.bytes));
}

function showLiveBlocks() {
  const { events, frames } = view.replay;
  const readInput = (input, max) => clamp(Math.floor(input.value), 0, max);
  const getFrameEnd = (input) => frames.time[readInput(input, frames.time.length) - 1] ?? -1;
  showDifference(elements.live, readInput(elements.liveEvent, events - 1));
  showDifference(elements.growth, getFrameEnd(elements.growthTo), getFrameEnd(elements.growthFrom));
}

function showTables({ failures, statuses, events, frames, sites }) {
  showTable(elements.failures, {
    "Trace line": "line", Frame: "frame", "Bytes requested": "size", Free: "free",
    "Largest free": "largest", Reason: "reason", Site: "site",
  }, Array.from(failures.time, (time, i) => Object.assign(getRow(failures, i), {
    frame: getFrame(time), reason: statuses[failures.status[i]], site: data.siteNames[failures.site[i]],
  })), selectFailure);
  elements.liveEvent.value = events - 1;
  elements.growthFrom.value = frames.time.length >> 1;
  elements.growthTo.value = frames.time.length;
  showLiveBlocks();
  showTable(elements.sites, {
    "Peak bytes": "peak_bytes",
    Allocations: "allocations",
    "Total bytes": "total_bytes",
    [`Mean lifetime in ${data.hasFrames ? "frames" : "events"}`]: "mean_lifetime",
    Site: "site",
  }, sites);
}
