// A lane for each thread and each series. Only the lanes in sight are binned and drawn.

import { filterKey } from './app.js';
import {
  addDensity,
  drawStack,
  metricColour,
  peakOf,
  seriesDensity,
  seriesMean,
  stack,
} from './density.js';
import {
  canvasPen,
  clamp,
  dispatchKey,
  fill,
  fitted,
  graphWidth,
  hideTooltip,
  make,
  part,
  showTooltip,
  swatch,
  themed,
  typed,
} from './dom.js';
import { formatAmount, formatReal, formatSeconds, formatShare } from './format.js';
import { groupLabel, threadPasses } from './selection.js';
import { NONE } from './state.js';
import { AXIS_HEIGHT, TimeAxis } from './time_axis.js';

/** @import { App } from './app.js' */
/** @import { Metric, Series } from './data.js' */

/** @typedef {{thread: number, series?: Series, layers?: Float64Array[]}} Lane */

const LANE = 30;
const LABELS_WIDTH = 300;
// More series than this would push the threads out of sight, so they come after them.
const LEADING_SERIES = 8;
const SHORTEST_SPAN_US = 100;
const STATE_NAMES = { running: 'Running', waiting: 'Waiting', preempted: 'Preempted' };

export class TimelineView {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.scroller = part('timeline-scroller');
    this.canvas = typed('timeline-canvas', HTMLCanvasElement);
    this.axis = new TimeAxis(app, this.canvas, this.scroller);
    this.top = AXIS_HEIGHT + (app.data.summary.marks?.length ? 18 : 0);
    /** @type {Lane[]} */
    this.lanes = [];
    /** What a thread's lane shows, from the bottom up. @type {Metric[]} */
    this.metrics = [];
    /** @type {Uint8Array} */
    this.passing = new Uint8Array(0);
    this.listedFor = '';
    this.listen();
  }

  listen() {
    const { app, axis, canvas, scroller } = this;
    const toRange = () => this.show(app.state.begin, app.state.end);
    const toAll = () => this.show(app.data.begin, app.data.end);
    /** @param {number} factor */
    const scaleBy = (factor) => () => this.scale(factor, (app.state.begin + app.state.end) / 2);
    part('timeline-zoom').addEventListener('click', toRange);
    part('timeline-reset').addEventListener('click', toAll);
    app.sketchers.push(() => app.state.view === 'timeline' && this.draw());
    scroller.addEventListener('scroll', () => this.draw());
    scroller.addEventListener('keydown', (event) =>
      dispatchKey(event, {
        Enter: toRange,
        0: toAll,
        '+': scaleBy(0.5),
        '=': scaleBy(0.5),
        '-': scaleBy(2),
      }),
    );
    canvas.addEventListener('mouseleave', hideTooltip);
    canvas.addEventListener('mousemove', (event) => this.onHover(event));
    canvas.addEventListener('pointerdown', (event) => {
      const thread = this.laneAt(event)?.thread ?? NONE;
      if (event.button || event.offsetX >= axis.left || thread === NONE) return;
      app.update({ thread: app.state.thread === thread ? NONE : thread });
    });
    canvas.addEventListener(
      'wheel',
      (event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        this.scale(1.003 ** event.deltaY, axis.timeAt(event.offsetX));
      },
      { passive: false },
    );
  }

  /** @param {number} begin @param {number} end */
  show(begin, end) {
    Object.assign(this.axis, { begin, end });
    this.app.redraw();
  }

  /** @param {number} factor @param {number} around a time that stays in place */
  scale(factor, around) {
    const { begin, end } = this.axis;
    const { data } = this.app;
    const span = Math.min(
      Math.max((end - begin) * factor, SHORTEST_SPAN_US),
      data.end - data.begin,
    );
    const from = clamp(
      around - (span * (around - begin)) / (end - begin),
      data.begin,
      data.end - span,
    );
    this.show(Math.round(from), Math.round(from + span));
  }

  /** @param {MouseEvent} event @returns {Lane | undefined} */
  laneAt({ offsetY }) {
    if (offsetY < this.top) return undefined;
    return this.lanes[Math.floor((offsetY - this.top + this.scroller.scrollTop) / LANE)];
  }

  /** @param {Lane} lane */
  layersOf(lane) {
    lane.layers ??= lane.series
      ? [seriesDensity(this.axis, lane.series)]
      : this.metrics.map((metric) => {
          const bins = new Float64Array(this.axis.width);
          addDensity([bins], this.axis, metric, lane.thread, this.passing);
          return bins;
        });
    return lane.layers;
  }

  /** @param {Metric} metric */
  stateName(metric) {
    return new Map(Object.entries(STATE_NAMES)).get(metricColour(metric)) ?? metric.title;
  }

  /** @param {Lane} lane @param {number} bin */
  valuesAt(lane, bin) {
    const values = this.layersOf(lane).map((bins) => bins[bin] ?? 0);
    if (lane.series) return `${formatReal(values[0])} ${lane.series.unit}`;
    return this.metrics
      .map(
        (metric, i) =>
          `${this.stateName(metric)} ${
            metric.kind === 'count'
              ? `${formatReal(values[i])} a second`
              : formatShare(Math.min(values[i], 1), 1)
          }`,
      )
      .join(' · ');
  }

  /** @param {MouseEvent} event */
  onHover(event) {
    const { axis } = this;
    const { data } = this.app;
    const lane = this.laneAt(event);
    if (!lane || axis.anchor) {
      hideTooltip();
      return;
    }
    const thread = data.threads[lane.thread];
    const bin = Math.floor(event.offsetX - axis.left);
    showTooltip(
      event,
      make('b', 'name', lane.series?.name ?? thread.name),
      lane.series ? null : make('span', 'faint', groupLabel(data, 'process', thread.process)),
      bin < 0
        ? null
        : `At ${formatSeconds(axis.timeAt(event.offsetX) / 1e6)}: ${this.valuesAt(lane, bin)}`,
    );
  }

  /** Threads go by their weight over the whole run, so that a drag does not move them. */
  listLanes() {
    const { data, state } = this.app;
    const { metric } = this.app.selection;
    const waits = data.metrics.filter(({ kind }) => kind === 'wait');
    this.metrics = metric.kind === 'count' ? [metric] : [data.metrics[0], ...waits.reverse()];
    this.passing = this.app.shape.passingSites(state.module, true);
    /** @type {(of: Metric, thread: number) => number} */
    const weightOf = ({ first, site, weight }, thread) => {
      let sum = 0;
      for (let i = first[thread]; i < first[thread + 1]; i++)
        sum += weight[i] * this.passing[site[i]];
      return sum;
    };
    const threads = [...data.threads.keys()]
      .filter((thread) => threadPasses(data, state, thread))
      .map((thread) => ({ thread, weight: weightOf(metric, thread) }))
      .filter(({ thread, weight }) => weight || this.metrics.some((of) => weightOf(of, thread)))
      .sort((a, b) => b.weight - a.weight);
    const series = data.series.map((one) => ({ thread: NONE, series: one }));
    this.lanes = series.length > LEADING_SERIES ? [...threads, ...series] : [...series, ...threads];
    fill(
      part('timeline-legend'),
      ...this.metrics.map((of) =>
        make('span', '', swatch(`var(--${metricColour(of)})`), this.stateName(of)),
      ),
    );
  }

  paint() {
    const { axis, scroller } = this;
    const { data, state, selection } = this.app;
    axis.left = Math.min(LABELS_WIDTH, Math.floor(graphWidth(scroller) * 0.4));
    axis.width = Math.max(1, graphWidth(scroller) - axis.left);
    const key = [filterKey(state), state.metric, axis.begin, axis.end, axis.width].join();
    if (key !== this.listedFor) this.listLanes();
    this.listedFor = key;
    part('timeline-extent').style.height = `${this.top + this.lanes.length * LANE}px`;
    typed('timeline-zoom', HTMLButtonElement).disabled = !selection.hasRange;
    typed('timeline-reset', HTMLButtonElement).disabled =
      axis.begin === data.begin && axis.end === data.end;
    this.draw();
  }

  /** A lane's name, and its amount in the range. @param {Lane} lane */
  labelsOf({ thread, series }) {
    const { data, state, selection } = this.app;
    if (!series) {
      return [
        data.threads[thread].name,
        formatAmount(selection.metric, selection.byThread[thread]),
      ];
    }
    const mean = seriesMean(series, state.begin, state.end);
    return [series.name, mean === null ? '' : `${formatReal(mean)} ${series.unit}`.trim()];
  }

  /** @param {CanvasRenderingContext2D} pen @param {Lane} lane @param {number} top */
  drawLane(pen, lane, top) {
    const { left, width } = this.axis;
    const [name, amount] = this.labelsOf(lane);
    const character = pen.measureText('0').width;
    const amountLeft = left - 12 - amount.length * character;
    pen.fillStyle = themed('line');
    pen.fillRect(0, top + LANE - 1, left + width, 1);
    pen.fillStyle = themed('text');
    pen.fillText(
      fitted(name, Math.max(4, Math.floor((amountLeft - 20) / character))),
      12,
      top + LANE / 2,
    );
    pen.fillStyle = themed('faint');
    pen.fillText(amount, amountLeft, top + LANE / 2);
    const stacked = stack(this.layersOf(lane));
    const isTime = !lane.series && this.metrics[0].kind !== 'count';
    const colours = (lane.series ? ['counted'] : this.metrics.map(metricColour)).map(themed);
    const box = { left, width, bottom: top + LANE - 3, height: LANE - 6 };
    drawStack(pen, stacked, colours, box, isTime ? 1 : peakOf(stacked));
  }

  draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const width = graphWidth(this.scroller);
    const height = Math.min(clientHeight, this.top + this.lanes.length * LANE);
    const pen = canvasPen(this.canvas, width, clientHeight);
    this.axis.drawTicks(pen, height);
    pen.save();
    pen.beginPath();
    pen.rect(0, this.top, width, clientHeight);
    pen.clip();
    const last = Math.min(this.lanes.length, Math.ceil((scrollTop + clientHeight) / LANE));
    for (let i = Math.max(0, Math.floor(scrollTop / LANE)); i < last; i++) {
      this.drawLane(pen, this.lanes[i], this.top + i * LANE - scrollTop);
    }
    pen.restore();
    this.axis.drawOverlay(pen, height, true);
  }
}
