// Lanes over time. Only those in sight are binned and drawn.

import { filterKey, TASK_COLOURS } from './app.js';
import { drawStack, peakOf, stack } from './density.js';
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
import { formatSeconds } from './format.js';
import { listLanes, threadLayers } from './lanes.js';
import { NO_FILTERS } from './state.js';
import { AXIS_HEIGHT, TimeAxis } from './time_axis.js';

/** @import { App } from './app.js' */
/** @import { Lane } from './lanes.js' */

const LANE = 30;
const LABELS_WIDTH = 300;
const SHORTEST_SPAN_US = 100;
// Samples come a little early or late, which must not add a whole thread to the scale.
const LANE_JITTER = 0.3;
const RUNNING_LAYERS = ['running', 'mpi'];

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
    this.listedFor = '';
    this.binnedFor = '';
    this.grouping = typed('lanes', HTMLSelectElement);
    this.grouping.parentElement?.toggleAttribute('hidden', app.data.streams.length < 2);
    this.grouping.options[1].disabled = app.data.ranks.length < 2;
    this.grouping.addEventListener('change', () => app.update({ lanes: this.grouping.value }));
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
      const filter = this.laneAt(event)?.filter;
      if (event.button || event.offsetX >= axis.left || !filter) return;
      const isChosen = filterKey({ ...app.state, ...filter }) === filterKey(app.state);
      const undone = Object.entries(NO_FILTERS).filter(([key]) => key in filter);
      app.update(isChosen ? Object.fromEntries(undone) : filter);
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
    lane.layers ??= lane.bin(this.axis);
    return lane.layers;
  }

  /** @param {MouseEvent} event */
  onHover(event) {
    const { axis } = this;
    const lane = this.laneAt(event);
    if (!lane || axis.anchor) {
      hideTooltip();
      return;
    }
    const bin = Math.floor(event.offsetX - axis.left);
    const [from, to] = [bin, bin + 1].map(
      (x) => axis.begin + (x * (axis.end - axis.begin)) / axis.width,
    );
    const values = this.layersOf(lane).map((bins) => bins[bin] ?? 0);
    showTooltip(
      event,
      make('b', 'name', lane.name),
      lane.note ? make('span', 'faint', lane.note) : null,
      bin < 0
        ? null
        : make(
            'span',
            '',
            `At ${formatSeconds(axis.timeAt(event.offsetX) / 1e6)}: `,
            lane.describe(values, from, to),
          ),
    );
  }

  list() {
    const { data, taskColours } = this.app;
    const layers = threadLayers(this.app);
    const tasks = TASK_COLOURS.filter((colour) => taskColours.includes(colour)).map((colour) => ({
      name: fitted(data.taskNames[taskColours.indexOf(colour)], 24),
      colour,
    }));
    this.lanes = listLanes(this.app, layers);
    fill(
      part('timeline-legend'),
      ...[
        ...layers.map(({ name, colour }) => ({ name, colour: `var(--${colour})` })),
        ...tasks,
      ].map(({ name, colour }) => make('span', '', swatch(colour), name)),
    );
  }

  paint() {
    const { axis, scroller } = this;
    const { data, state, selection } = this.app;
    axis.left = Math.min(LABELS_WIDTH, Math.floor(graphWidth(scroller) * 0.4));
    axis.width = Math.max(1, graphWidth(scroller) - axis.left);
    const key = [filterKey(state), state.metric, state.lanes].join();
    const span = [axis.begin, axis.end, axis.width].join();
    if (key !== this.listedFor) this.list();
    else if (span !== this.binnedFor) for (const lane of this.lanes) lane.layers = undefined;
    [this.listedFor, this.binnedFor] = [key, span];
    this.grouping.value = state.lanes;
    part('timeline-extent').style.height = `${this.top + this.lanes.length * LANE}px`;
    typed('timeline-zoom', HTMLButtonElement).disabled = !selection.hasRange;
    typed('timeline-reset', HTMLButtonElement).disabled =
      axis.begin === data.begin && axis.end === data.end;
    this.draw();
  }

  /**
   * @param {CanvasRenderingContext2D} pen @param {Lane} lane @param {number} top
   * @param {number} threads the scale that the lanes of ranks or hosts in sight share
   */
  drawLane(pen, lane, top, threads) {
    const { left, width } = this.axis;
    const [name, amount] = [lane.name, lane.amount()];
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
    const colours = lane.colours.map((colour) =>
      colour.startsWith('#') ? colour : themed(colour),
    );
    const box = { left, width, bottom: top + LANE - 3, height: LANE - 6 };
    drawStack(
      pen,
      stacked,
      colours,
      box,
      lane.full === 'threads' ? threads : lane.full === 'peak' ? peakOf(stacked) : lane.full,
    );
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
    const first = Math.max(0, Math.floor(scrollTop / LANE));
    const inSight = this.lanes.slice(first, last);
    // Idle threads may be many, so the scale is that of those that run.
    const peaks = inSight
      .filter(({ full }) => full === 'threads')
      .map((lane) =>
        peakOf(
          stack(this.layersOf(lane).filter((_, i) => RUNNING_LAYERS.includes(lane.colours[i]))),
        ),
      );
    const threads = Math.max(1, Math.ceil(Math.max(...peaks) - LANE_JITTER));
    inSight.forEach((lane, i) =>
      this.drawLane(pen, lane, this.top + (first + i) * LANE - scrollTop, threads),
    );
    pen.restore();
    this.axis.drawOverlay(pen, height, true);
  }
}
