// The strip above every view: the metric over the whole run, on which a range can be dragged. It is
// coloured by module, or shows when the functions ran that a search finds.

import { filterKey } from './app.js';
import { addDensity, drawStack, peakOf, stack } from './density.js';
import {
  canvasPen,
  fill,
  hideTooltip,
  make,
  part,
  showTooltip,
  swatch,
  themed,
  typed,
} from './dom.js';
import { formatReal, formatSeconds, formatShare } from './format.js';
import { ranked, threadPasses } from './selection.js';
import { AXIS_HEIGHT, TimeAxis } from './time_axis.js';

/** @import { App } from './app.js' */

const OVERVIEW_HEIGHT = 58;
const OVERVIEW_BIN = 4;
const OVERVIEW_MODULES = 7;
// Samples come a little early or late, which must not add a whole CPU to the scale.
const JITTER = 0.2;

/** @param {'cpu' | 'wait' | 'task' | 'count'} kind @param {number} rate */
function rateText(kind, rate) {
  const plural = rate === 1 ? '' : 's';
  const units = {
    cpu: `CPU${plural} busy`,
    wait: `thread${plural}`,
    task: `task${plural} running`,
    count: 'a second',
  };
  return `${formatReal(rate)} ${units[kind]}`;
}

export class Overview {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.canvas = typed('overview', HTMLCanvasElement);
    this.axis = new TimeAxis(app, this.canvas, this.canvas);
    /** @type {Float64Array[]} */
    this.stacked = [];
    /** The modules that have a layer. One more layer has the rest. @type {number[]} */
    this.modules = [];
    this.binnedFor = '';
    app.sketchers.push(() => this.paint());
    this.canvas.addEventListener('mousemove', (event) => this.onHover(event));
    this.canvas.addEventListener('mouseleave', hideTooltip);
  }

  layers() {
    const { data, search, moduleColours } = this.app;
    const named = search
      ? [{ name: 'Found', colour: themed('flame-found') }]
      : this.modules.map((i) => ({ name: data.modules[i], colour: moduleColours[i] }));
    return [...named, { name: 'Others', colour: themed('edge') }];
  }

  /** @param {MouseEvent} event */
  onHover(event) {
    const { axis } = this;
    const bin = Math.floor((event.offsetX * this.stacked[0].length) / axis.width);
    const sums = [0, ...this.stacked.map((bins) => bins[bin] ?? 0)];
    const all = sums[sums.length - 1];
    const time = formatSeconds(axis.timeAt(event.offsetX) / 1e6);
    const shares = this.layers().map(({ name, colour }, i) =>
      sums[i + 1] > sums[i]
        ? make('span', '', swatch(colour), ` ${name} ${formatShare(sums[i + 1] - sums[i], all)}`)
        : null,
    );
    const rate = rateText(this.app.selection.metric.kind, Math.round(all * 100) / 100);
    showTooltip(
      event,
      make('b', '', `At ${time}: ${rate}`),
      ...shares,
      make('span', 'faint', 'Drag to select a range; click to clear it'),
    );
  }

  bin() {
    const { data, shape, state, search, whole } = this.app;
    const key = [filterKey(state), state.metric, this.axis.width, state.search].join();
    if (key === this.binnedFor) return;
    this.binnedFor = key;
    this.modules = ranked(whole.grouped('module')).slice(0, OVERVIEW_MODULES);
    const count = this.layers().length;
    const byFrame = Uint8Array.from(
      data.frames,
      ({ module }) => this.modules.indexOf(module) + 1 || count,
    );
    const layerOf = shape.passingSites(state, true).map((passes, site) => {
      if (!passes) return 0;
      return search ? count - search.within[data.sites.path[site]] : byFrame[shape.siteFrame[site]];
    });
    const layers = Array.from(
      { length: count },
      () => new Float64Array(Math.ceil(this.axis.width / OVERVIEW_BIN)),
    );
    for (let thread = 0; thread < data.threads.length; thread++) {
      if (threadPasses(data, state, thread)) {
        addDensity(layers, this.axis, whole.metric, thread, layerOf);
      }
    }
    this.stacked = stack(layers);
  }

  paint() {
    const { axis } = this;
    const { kind } = this.app.selection.metric;
    axis.width = Math.max(1, part('overview-box').clientWidth);
    this.bin();
    const pen = canvasPen(this.canvas, axis.width, OVERVIEW_HEIGHT);
    const peak = peakOf(this.stacked);
    const full = kind === 'count' ? peak : Math.max(1, Math.ceil(peak - JITTER));
    const box = {
      left: 0,
      width: axis.width,
      bottom: OVERVIEW_HEIGHT,
      height: OVERVIEW_HEIGHT - AXIS_HEIGHT,
    };
    axis.drawTicks(pen, OVERVIEW_HEIGHT);
    drawStack(
      pen,
      this.stacked,
      this.layers().map(({ colour }) => colour),
      box,
      full,
    );
    axis.drawOverlay(pen, OVERVIEW_HEIGHT);
    fill(part('overview-scale'), `Over time: 0 to ${rateText(kind, full)}`);
  }
}
