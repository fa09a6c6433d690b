// The two charts under the map.

const SNAP_PIXELS = 3;
const findMax = (values) => values.reduce((max, value) => Math.max(max, value), 0);

class UsageChart extends Plot {
  getLegend() { return { used: COLORS.allocated, free: COLORS.freeLine, "largest free": COLORS.foreground }; }
  getByteRange({ bytes }) { return [0, bytes]; }

  drawContent({ samples: { time, used, free, largest } }) {
    this.drawSteps(time, largest, COLORS.foreground);
    this.drawSteps(time, free, COLORS.freeLine);
    this.drawSteps(time, used, COLORS.allocated);
  }

  // Near a failed request it gives that event's values; elsewhere, those of the preceding sample.
  inspectPosition({ samples, failures }, position) {
    const event = Math.floor(position.time), next = countBelow(failures.time, event);
    const getDistance = ({ time }) => Math.abs(this.getX(time + 0.5) - this.getX(position.time));
    const [failure] = [getRow(failures, next), getRow(failures, next - 1)]
      .filter((each) => each.time === event || getDistance(each) <= SNAP_PIXELS)
      .sort((a, b) => getDistance(a) - getDistance(b));
    const sampleCount = countBelow(samples.time, (failure?.time ?? event) + 1);
    const { time, used, free, largest } = getRow(samples, Math.max(sampleCount - 1, 0));
    return [
      time === failure?.time ? format`At the failed request of trace line ${failure.line}` : `At ${formatTime(time)}`,
      format`used ${used}\nfree ${free}\nlargest free ${largest}`,
    ];
  }
}

// The bytes moved in each frame, on a logarithmic axis.
class MovesChart extends Plot {
  getLegend() {
    return {
      "by steps": COLORS.moved, "by _compacting calls or compact_all": COLORS.onDemand, budget: COLORS.foreground,
    };
  }

  getByteRange({ frames: { stepBytes, onDemandBytes, budget } }) {
    this.totals = stepBytes.map((bytes, i) => bytes + onDemandBytes[i]);
    return [0, 1.5 * Math.max(findMax(this.totals), findMax(budget), 10)];
  }

  getY(bytes) { return (1 - Math.log1p(bytes) / Math.log1p(this.byteRange[1])) * this.height; }
  getBytesAt(y) { return Math.expm1((1 - y / this.height) * Math.log1p(this.byteRange[1])); }

  *listByteTicks() {
    const max = this.byteRange[1], base = max > 1 << 16 ? 100 : 10;
    for (let value = 0; value <= max; value = base * (value || 1)) yield [value, formatValue(value)];
  }

  // The frame that pixel column `x` shows: of those that overlap it, the one that moved most.
  findFrameAt(x) {
    let [best, last] = [x, x + 0.999].map((edge) => getFrame(Math.floor(this.getTimeAt(edge))));
    for (let i = best; i <= last; i++) if (this.totals[i] > this.totals[best]) best = i;
    return best;
  }

  drawContent({ frames: { time, stepBytes, budget } }) {
    for (let x = 0; x < this.width; x++) {
      const frame = this.findFrameAt(x);
      if (frame === time.length) break;
      fillRectangle(this.context, COLORS.onDemand, x, this.getY(this.totals[frame]), 1, this.height);
      fillRectangle(this.context, COLORS.moved, x, this.getY(stepBytes[frame]), 1, this.height);
    }
    this.context.setLineDash([5, 4]);
    this.drawSteps(time.map((_, i) => (i ? time[i - 1] + 1 : 0)), budget, COLORS.foreground);
  }

  inspectPosition({ frames }, { time }) {
    const index = this.findFrameAt(Math.floor(this.getX(time) + 1e-6));
    if (index === frames.time.length) return ["After the last frame"];
    const { stepBytes, onDemandBytes, budget } = getRow(frames, index);
    return [format`Frame ${index}`, format`steps moved ${stepBytes} of a budget of ${budget}`,
            format`other compaction moved ${onDemandBytes}`];
  }
}
