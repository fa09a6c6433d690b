// A replay's tables. Each is an object of columns, which km_tools/history.py names.

let view; // the replay, its number, and the ranges of time and address in view

async function unpackTables(replay) {
  for (const table of Object.values(replay.tables)) {
    for (const column in table) {
      const compressed = new Blob([Uint8Array.fromBase64(table[column])]);
      const stream = compressed.stream().pipeThrough(new DecompressionStream("deflate"));
      table[column] = new Uint32Array(await new Response(stream).arrayBuffer());
    }
  }
  return Object.assign(replay, replay.tables);
}

const loadReplay = (number) => (data.replays[number].loaded ??= unpackTables(data.replays[number]));

function getRow(table, index) {
  const row = { index };
  for (const column in table) row[column] = table[column][index];
  return row;
}

// The number of sorted `values` below `limit`, by binary search.
function countBelow(values, limit) {
  let low = 0, high = values.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

const getFrame = (time) => countBelow(view.replay.frames.time, time);
const formatEvent = (time) => format`event ${time}`;
const formatTime = (time) => (data.hasFrames ? format`frame ${getFrame(time)}` : formatEvent(time));
