// The strip above every view: the metric over the whole run, on which a range can be dragged.

import { filterKey } from './app.js';
import { addDensity, drawDensity, metricColour, peakOf } from './density.js';
import { canvasPen, fill, part, themed, typed } from './dom.js';
import { formatReal } from './format.js';
import { passingSites, threadPasses } from './selection.js';
import { AXIS_HEIGHT, TimeAxis } from './time_axis.js';

/** @import { App } from './app.js' */

const OVERVIEW_HEIGHT = 58;
const RATE_UNITS = { cpu: 'CPUs busy', wait: 'threads', count: 'a second' };

export class Overview {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.canvas = typed('overview', HTMLCanvasElement);
    this.axis = new TimeAxis(app, this.canvas, this.canvas);
    this.bins = new Float64Array(0);
    this.binnedFor = '';
  }

  bin() {
    const {
      axis,
      app: { data, state, selection },
    } = this;
    const key = [filterKey(state), state.metric, axis.width].join();
    if (key === this.binnedFor) return;
    this.binnedFor = key;
    this.bins = new Float64Array(axis.width);
    const passing = passingSites(data, state.module, true);
    for (let thread = 0; thread < data.threads.length; thread++) {
      if (threadPasses(data, state, thread)) {
        addDensity(this.bins, axis, selection.metric, thread, passing);
      }
    }
  }

  paint() {
    const {
      axis,
      app: {
        selection: { metric },
      },
    } = this;
    axis.width = Math.max(1, part('overview-box').clientWidth);
    this.bin();
    const pen = canvasPen(this.canvas, axis.width, OVERVIEW_HEIGHT);
    const peak = peakOf(this.bins);
    // Samples come a little early or late, which must not add a whole CPU to the scale.
    const full = metric.kind === 'count' ? peak : Math.max(1, Math.round(peak));
    axis.drawTicks(pen, OVERVIEW_HEIGHT);
    pen.fillStyle = themed(metricColour(metric));
    drawDensity(
      pen,
      this.bins,
      { left: 0, bottom: OVERVIEW_HEIGHT, height: OVERVIEW_HEIGHT - AXIS_HEIGHT },
      full,
    );
    axis.drawOverlay(pen, OVERVIEW_HEIGHT);
    const unit =
      full === 1 ? RATE_UNITS[metric.kind].replace(/(CPU|thread)s/, '$1') : RATE_UNITS[metric.kind];
    fill(part('overview-scale'), `0 to ${formatReal(full)} ${unit}`);
  }
}
