// Holds the data, the state and what follows from them, and redraws at most once a frame.

import { Search } from './search.js';
import { ranked, Selection, sumBy } from './selection.js';
import { Shape } from './shape.js';
import { defaultState, NO_FILTERS, rememberState, stateFromAddress } from './state.js';

/** @import { Data } from './data.js' */
/** @import { State } from './state.js' */

const SLOW_PAINT_MS = 30;
const POINTER_REST_MS = 80;
export const TASK_COLOURS = [
  '#5b8def',
  '#e0719c',
  '#3fb6c6',
  '#c9a227',
  '#a877dd',
  '#e57a4c',
  '#7fb342',
];
const OTHER_TASKS_COLOUR = '#8892a4';

/** @param {State} state */
export function filterKey({ host, ranks, process, program, thread, module, call, task }) {
  return JSON.stringify([host, ranks, process, program, thread, module, call, task]);
}

/** @param {State} state */
export function selectionKey(state) {
  return [filterKey(state), state.metric, state.begin, state.end].join();
}

/** The longest tasks get a colour of their own. @param {Data} data */
function colourTasks({ metrics, deviceMetric, taskNames, tasks, sites }) {
  const colours = taskNames.map(() => OTHER_TASKS_COLOUR);
  if (!taskNames.length) return colours;
  const { weight, site } = metrics[deviceMetric];
  const longest = ranked(sumBy(weight, taskNames.length, (i) => tasks[sites.task[site[i]]].name));
  longest.slice(0, TASK_COLOURS.length).forEach((name, i) => (colours[name] = TASK_COLOURS[i]));
  return colours;
}

export class App {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    /** Its analysis took no samples, so there is nothing to select. */
    this.onlyCounts = !data.scope && data.threads.length === 0;
    this.shape = new Shape(data);
    this.state = stateFromAddress(data);
    this.selection = new Selection(data, this.shape, this.state);
    this.selectedFor = selectionKey(this.state);
    /** The whole run, in the present metric. */
    this.whole = this.selectWhole();
    this.moduleColours = data.modules.map(() => '');
    for (const { module, colour, kind } of data.frames.slice(1)) {
      if (kind !== 'process') this.moduleColours[module] ||= colour;
    }
    this.taskColours = colourTasks(data);
    /** @type {Search | null} */
    this.search = null;
    /** @type {(() => void)[]} */
    this.painters = [];
    /** These draw the range, and need no sums. @type {(() => void)[]} */
    this.sketchers = [];
    this.isDue = false;
    this.paintMs = 0;
    this.restTimer = 0;
  }

  isNarrowed() {
    const { state } = this;
    return this.selection.hasRange || filterKey(state) !== filterKey({ ...state, ...NO_FILTERS });
  }

  selectWhole() {
    const state = { ...defaultState(this.data), metric: this.state.metric };
    return this.isNarrowed() ? new Selection(this.data, this.shape, state) : this.selection;
  }

  /** @param {Partial<State>} changes */
  update(changes) {
    this.state = { ...this.state, ...changes };
    rememberState(this.data, this.state);
    this.redraw();
  }

  /**
   * Where the sums would hold the pointer back, they follow when it rests.
   * @param {{begin: number, end: number}} range
   */
  drag(range) {
    if (this.paintMs < SLOW_PAINT_MS) {
      this.update(range);
      return;
    }
    this.state = { ...this.state, ...range };
    rememberState(this.data, this.state);
    document.body.ariaBusy = 'true';
    clearTimeout(this.restTimer);
    this.restTimer = setTimeout(() => this.redraw(), POINTER_REST_MS);
    for (const sketcher of this.sketchers) sketcher();
  }

  redraw() {
    if (!this.isDue) requestAnimationFrame(() => this.paint());
    this.isDue = true;
    document.body.ariaBusy = 'true';
  }

  paint() {
    const { data, state } = this;
    const start = performance.now();
    clearTimeout(this.restTimer);
    this.isDue = false;
    if (this.selectedFor !== selectionKey(state)) {
      const spent = this.selection === this.whole ? undefined : this.selection;
      this.selection = new Selection(data, this.shape, state, spent);
      this.selectedFor = selectionKey(state);
    }
    if (this.whole.metric !== this.selection.metric) this.whole = this.selectWhole();
    if (this.search?.text !== state.search) {
      this.search = state.search ? new Search(data, state.search) : null;
    }
    for (const painter of this.painters) painter();
    this.paintMs = performance.now() - start;
    document.body.ariaBusy = String(this.isDue);
  }

  /** @param {number} frame */
  hasListing(frame) {
    return this.data.listings.some((listing) => listing.frame === frame);
  }

  /** Shows a function's source, or else its calls. @param {number} frame */
  open(frame) {
    if (this.hasListing(frame)) this.update({ view: 'source', listed: frame });
    else if (frame > 0) this.update({ view: 'flame', focus: frame, zoom: '', inverted: false });
  }
}
