// Address against time. Each placement is a rectangle: one block, for as long as it keeps one address.

const CAUSE_LABELS = ["where it was allocated", "since a resize", "moved here by compaction"];
const CAUSE_MOVE = 2, IS_IMMOVABLE = 4; // as in replay/history.c
const MAX_ARROWS = 400;

const parseColor = (color) => [...Uint8Array.fromHex(color.slice(1))];
const FREE_CHANNELS = parseColor(COLORS.free);

// For each state, shades that distinguish adjacent blocks, as differences from the background.
const TINTS = Array.from({ length: 8 }, (_, state) => {
  const color = state & IS_IMMOVABLE ? COLORS.immovable : state === CAUSE_MOVE ? COLORS.moved : COLORS.allocated;
  return [0.62, 1, 0.78, 1.12].map((intensity) =>
    parseColor(color).map((value, i) => (value - FREE_CHANNELS[i]) * intensity));
});

// Each pixel is the sum of the corners above it and to its left. `stride` is the length of a row.
function integrateCorners(corners, stride, width, height) {
  const pixels = new Uint8ClampedArray(width * height * 4).fill(255), above = new Float64Array(stride);
  for (let row = 0; row < height; row++) {
    for (let i = 0; i < 3; i++) {
      for (let column = 0, sum = 0; column < width; column++) {
        sum += corners[row * stride + column * 3 + i];
        pixels[(row * width + column) * 4 + i] = above[column * 3 + i] += sum;
      }
    }
  }
  return new ImageData(pixels, width);
}

class HeapMap extends Plot {
  getLegend({ isRelocatable }) {
    return {
      block: COLORS.allocated,
      ...(isRelocatable && { "moved by compaction": COLORS.moved, "pinned or fixed": COLORS.immovable }),
      free: COLORS.free,
      "control data": COLORS.control,
      "failed request": COLORS.failure,
    };
  }

  getByteRange() { return view.addresses; }

  drawContent({ placements, controlEnd }) {
    this.drawPlacements(placements);
    const controlTop = Math.max(this.getY(controlEnd), 0);
    fillRectangle(this.context, COLORS.control, 0, controlTop, this.width, this.height);
    this.drawMoves(placements);
  }

  // Uses a summed-area table of RGB values: a rectangle costs four corner updates whatever its
  // size, and one that is thinner than a pixel contributes its exact area.
  drawPlacements({ start, end, offset, size, state, line }) {
    const scale = devicePixelRatio, width = Math.round(this.width * scale), height = Math.round(this.height * scale);
    const stride = (width + 2) * 3, corners = new Float32Array(stride * (height + 2));
    corners.set(FREE_CHANNELS); // a corner at the origin covers every pixel

    function addCorner(x, y, sign, tint) {
      const column = Math.floor(x), row = Math.floor(y), xFraction = x - column, yFraction = y - row;
      for (let i = 0, index = row * stride + column * 3; i < 3; i++, index++) {
        const value = sign * tint[i];
        corners[index] += value * (1 - xFraction) * (1 - yFraction);
        corners[index + 3] += value * xFraction * (1 - yFraction);
        corners[index + stride] += value * (1 - xFraction) * yFraction;
        corners[index + stride + 3] += value * xFraction * yFraction;
      }
    }
    const getPixelX = (time) => clamp(this.getX(time) * scale, 0, width);
    const getPixelY = (bytes) => clamp(this.getY(bytes) * scale, 0, height);
    for (let i = 0; i < start.length; i++) {
      const left = getPixelX(start[i]), right = getPixelX(end[i]);
      const top = getPixelY(offset[i] + size[i]), bottom = getPixelY(offset[i]);
      if (left === right || top === bottom) continue;
      const tint = TINTS[state[i]][Math.imul(line[i], 0x9e3779b1) >>> 30];
      addCorner(left, top, 1, tint);
      addCorner(right, top, -1, tint);
      addCorner(left, bottom, -1, tint);
      addCorner(right, bottom, 1, tint);
    }
    const image = integrateCorners(corners, stride, width, height);
    this.context.putImageData(image, MARGIN.left * scale, MARGIN.top * scale);
  }

  // Adds to `path` an arrow from a placement's earlier position to its own.
  addArrow(path, { start, previousOffset, offset, size }) {
    const x = this.getX(start), from = this.getY(previousOffset + size / 2), to = this.getY(offset + size / 2);
    const headLength = clamp(from - to, -4, 4);
    path.moveTo(x, from);
    path.lineTo(x, to);
    path.moveTo(x - headLength * 0.6, to + headLength);
    path.lineTo(x, to);
    path.lineTo(x + headLength * 0.6, to + headLength);
  }

  // Arrows are drawn once the view is close enough for them not to hide it.
  drawMoves(placements) {
    const { start, state, previousOffset, offset } = placements, [from, to] = view.times, path = new Path2D();
    let arrowCount = 0;
    for (let i = 0; i < start.length; i++) {
      if (state[i] !== CAUSE_MOVE || previousOffset[i] === offset[i] || start[i] < from || start[i] > to) continue;
      if (++arrowCount > MAX_ARROWS) return;
      this.addArrow(path, getRow(placements, i));
    }
    strokePath(this.context, path, COLORS.foreground + (arrowCount < 50 ? "" : "70"), 1);
  }

  inspectPosition(replay, { time, bytes }) {
    const { start, end, offset, size } = replay.placements;
    let low = replay.controlEnd, high = replay.bytes; // the ends of the gap at `bytes`
    if (bytes < low) return [format`Control data: ${replay.overhead} bytes`];
    for (let i = 0; i < start.length; i++) {
      if (time < start[i] || time >= end[i]) continue;
      if (offset[i] > bytes) high = Math.min(high, offset[i]);
      else if (offset[i] + size[i] <= bytes) low = Math.max(low, offset[i] + size[i]);
      else return this.inspectBlock(replay, getRow(replay.placements, i));
    }
    return [format`No block in these ${high - low} bytes`,
            format`offset ${low} to ${high}, headers and padding included`];
  }

  // Also outlines all placements of the block, which share its `line`.
  inspectBlock({ placements, name, events }, { id, size, offset, state, line, site }) {
    const path = new Path2D();
    let startTime = Infinity, endTime = 0, moveCount = 0;
    for (let i = 0; i < placements.line.length; i++) {
      if (placements.line[i] !== line) continue;
      const row = getRow(placements, i), left = this.getX(row.start), top = this.getY(row.offset + row.size);
      path.rect(left, top, this.getX(row.end) - left, this.getY(row.offset) - top);
      startTime = Math.min(startTime, row.start);
      endTime = Math.max(endTime, row.end);
      if (row.previousOffset === row.offset) continue;
      this.addArrow(path, row);
      moveCount++;
    }
    strokePath(this.overlay, path, COLORS.foreground, 1.5);
    return [
      format`Block ${name ? "0x" + id.toString(16) : String(id)}: ${size} bytes`,
      format`offset ${offset}, ${CAUSE_LABELS[state & ~IS_IMMOVABLE]}` +
        (state & IS_IMMOVABLE ? ", pinned or fixed" : ""),
      format`allocated at trace line ${line}, ${formatTime(startTime)}`,
      site && `by ${data.siteNames[site]}`,
      endTime < events ? `freed at ${formatTime(endTime)}` : "still live at the end",
      moveCount && (moveCount > 1 ? format`moved ${moveCount} times` : "moved once"),
    ];
  }
}
