// A plot with time on the x axis and bytes on the y axis. Time is counted in events.

const COLORS = {
  allocated: "#4f8fd0", moved: "#f29a2e", immovable: "#5d3a9b", free: "#f1f4f7", failure: "#c8202f",
  control: "#aab4c0", onDemand: "#7a3b10",
  freeLine: "#2f9e77", foreground: "#1d2733", label: "#5b6877", grid: "#e4e9ee",
};
const MARGIN = { left: 72, right: 10, top: 10, bottom: 22 };

// A range is [min, max].
const clamp = (value, min, max) => Math.min(Math.max(value, min), max);
const getSpan = ([min, max]) => max - min;
const getFraction = ([min, max], value) => (value - min) / (max - min);
const interpolate = ([min, max], fraction) => min + fraction * (max - min);

function* listMultiples(step, [min, max]) {
  for (let value = Math.ceil(min / step) * step; value <= max; value += step) yield value;
}

function getDecimalStep(min) {
  const power = 10 ** Math.floor(Math.log10(Math.max(min, 1)));
  return [1, 2, 5, 10].find((factor) => factor * power >= min) * power;
}

// A subclass has these methods, which take the replay in view:
//   getLegend(replay)                  the colour of each label
//   getByteRange(replay)               the range of the y axis
//   drawContent(replay)
//   inspectPosition(replay, position)  the lines of the tooltip; any that is falsy is omitted
class Plot {
  constructor(element) {
    const ariaLabel = element.parentNode.querySelector("h2").textContent;
    this.element = Object.assign(element, { role: "application", ariaLabel, tabIndex: 0 });
    // Pointer feedback goes on the overlay, so that it needs no redraw of the plot.
    [this.context, this.overlay] = [0, 1].map(() =>
      element.appendChild(createElement("canvas", [])).getContext("2d"));
  }

  getX(time) { return getFraction(view.times, time) * this.width; }
  getY(bytes) { return (1 - getFraction(this.byteRange, bytes)) * this.height; }
  getTimeAt(x) { return interpolate(view.times, x / this.width); }
  getBytesAt(y) { return interpolate(this.byteRange, 1 - y / this.height); }

  // Where x and y are 0, in the viewport.
  getOrigin() {
    const { x, y } = this.element.getBoundingClientRect();
    return { x: x + MARGIN.left, y: y + MARGIN.top };
  }

  // The time and bytes at a pointer event, clamped to the plot.
  getPosition({ clientX, clientY }) {
    const { x, y } = this.getOrigin();
    return {
      time: this.getTimeAt(clamp(clientX - x, 0, this.width - 0.001)),
      bytes: this.getBytesAt(clamp(clientY - y, 0, this.height - 0.001)),
    };
  }

  draw(replay) {
    const { clientWidth, clientHeight } = this.element;
    this.byteRange = this.getByteRange(replay);
    this.width = Math.max(1, clientWidth - MARGIN.left - MARGIN.right);
    this.height = Math.max(1, clientHeight - MARGIN.top - MARGIN.bottom);
    for (const context of [this.context, this.overlay]) {
      context.canvas.width = clientWidth * devicePixelRatio;
      context.canvas.height = clientHeight * devicePixelRatio;
      context.scale(devicePixelRatio, devicePixelRatio);
      context.translate(MARGIN.left, MARGIN.top);
    }
    this.drawAxes();
    // Each failure has a mark above the plot, and a faint line through it.
    const failures = replay.failures.time;
    const visible = failures.subarray(...view.times.map((time) => countBelow(failures, time)));
    const columns = new Set(visible.map((time) => this.getX(time + 0.5)));
    for (const x of columns) fillRectangle(this.context, COLORS.failure, x - 1, -9, 3, 7);
    for (const context of [this.context, this.overlay]) {
      context.rect(0, 0, this.width, this.height);
      context.clip();
    }
    this.drawContent(replay);
    const color = COLORS.failure + (columns.size < 40 ? "90" : "18");
    for (const x of columns) fillRectangle(this.context, color, x, 0, 1, this.height);
  }

  // The ticks of the byte axis, and their labels in one unit.
  listByteTicks() {
    const step = 2 ** Math.ceil(Math.log2(Math.max(1, getSpan(this.byteRange) * 26 / this.height)));
    const [unit, suffix] = step >= 1 << 18 ? [1 << 20, " MiB"] : step >= 256 ? [1024, " KiB"] : [1, ""];
    return listMultiples(step, this.byteRange).map((value) => [value, formatValue(value / unit) + suffix]);
  }

  drawAxes() {
    const { context, width, height } = this;
    Object.assign(context, { font: "11px system-ui, sans-serif", textAlign: "right", textBaseline: "middle" });
    for (const [value, label] of this.listByteTicks()) {
      fillRectangle(context, COLORS.grid, -4, Math.round(this.getY(value)) - 0.5, width + 4, 1);
      context.fillStyle = COLORS.label;
      context.fillText(label, -8, this.getY(value));
    }
    context.textAlign = "center";
    const ticks = [...listMultiples(getDecimalStep(getSpan(view.times) * 110 / width), view.times)];
    // Where two ticks share a frame, the whole axis counts events.
    const formatTick = new Set(ticks.map(formatTime)).size < ticks.length ? formatEvent : formatTime;
    this.timeLabels = ticks.map(formatTick);
    for (const time of ticks) {
      const x = this.getX(time);
      context.fillRect(Math.round(x), height, 1, 4);
      if (x < width - 30) context.fillText(formatTick(time), x, height + 13);
    }
  }

  // A value that holds from each of `times` until the next.
  drawSteps(times, values, color) {
    const path = new Path2D();
    const first = Math.max(countBelow(times, view.times[0]) - 1, 0);
    const last = Math.min(countBelow(times, view.times[1]), times.length - 1);
    path.moveTo(this.getX(times[first]), this.getY(values[first]));
    for (let i = first + 1; i <= last; i++) {
      if (values[i] === values[i - 1]) continue;
      for (const value of [values[i - 1], values[i]]) path.lineTo(this.getX(times[i]), this.getY(value));
    }
    path.lineTo(this.width, this.getY(values[last]));
    this.context.lineJoin = "bevel";
    strokePath(this.context, path, color, 1.25);
  }
}

function fillRectangle(context, color, ...rectangle) {
  context.fillStyle = color;
  context.fillRect(...rectangle);
}

const strokePath = (context, path, strokeStyle, lineWidth) =>
  Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
