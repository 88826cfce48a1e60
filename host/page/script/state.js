// What the reader has chosen. It is kept in the address, so Back undoes a step, and a reload or a
// link shows the same.

import { clamp } from './dom.js';

/** @import { Data } from './data.js' */

export const VIEWS = [
  'summary',
  'flame',
  'bottom-up',
  'top-down',
  'timeline',
  'source',
  'imbalance',
  'tasks',
];
export const GROUPS = ['function', 'module', 'thread', 'process', 'host', 'rank', 'call', 'object'];
export const NONE = -1;

// Browsers limit how often a page may add to the history.
const REMEMBER_AFTER_MS = 400;

export const NO_FILTERS = {
  host: NONE,
  /** A list like "0,8-15". */
  ranks: '',
  process: NONE,
  /** The name of the processes, which a build or a server has many of. */
  program: '',
  thread: NONE,
  module: NONE,
  call: NONE,
  task: NONE,
};

/** @param {Data} data */
export function defaultState(data) {
  const over = data.ranks.length > 1 ? 'rank' : 'host';
  return {
    view: VIEWS[0],
    metric: data.metric,
    ...NO_FILTERS,
    begin: data.begin,
    end: data.end,
    search: '',
    group: GROUPS[0],
    /** What the imbalance is over, and what has a lane in the timeline. */
    over,
    lanes: data.streams.length > 1 ? over : 'thread',
    onlyMpi: false,
    inverted: false,
    byProcess: new Set(data.processes.filter((p) => p.pid).map((p) => p.name)).size > 1,
    /** The frame that the flame graph grows from, with all its calls merged. */
    focus: NONE,
    /** The frames from the flame graph's root to the one that fills its width, joined by dots. */
    zoom: '',
    /** The frame whose source is shown. */
    listed: NONE,
  };
}

/** @typedef {ReturnType<typeof defaultState>} State */

/** Anyone can edit an address, so what does not fit the data is left out. @param {Data} data */
export function stateFromAddress(data) {
  const defaults = defaultState(data);
  const given = new URLSearchParams(location.hash.slice(1));
  /** @type {(key: keyof State, list: unknown[]) => number} */
  const index = (key, list) => {
    const value = Number(given.get(key) ?? NaN);
    return value in list ? value : Number(defaults[key]);
  };
  /** @type {(key: string, list: string[]) => string} */
  const choice = (key, list) => list.find((value) => value === given.get(key)) ?? list[0];
  /** @type {(key: keyof State) => boolean} */
  const flag = (key) => String(given.get(key) ?? defaults[key]) === 'true';
  const begin = clamp(Number(given.get('begin')), data.begin, data.end);
  const end = clamp(Number(given.get('end') ?? data.end), data.begin, data.end);
  return {
    ...defaults,
    ...(begin < end ? { begin, end } : {}),
    view: choice('view', VIEWS),
    metric: index('metric', data.metrics),
    host: index('host', data.hosts),
    ranks: given.get('ranks') ?? '',
    process: index('process', data.processes),
    program: choice('program', ['', ...data.processes.map((process) => process.name)]),
    thread: index('thread', data.threads),
    module: index('module', data.modules),
    call: index('call', data.calls),
    task: index('task', data.taskNames),
    over: choice('over', [defaults.over, 'host']),
    lanes: choice('lanes', [defaults.lanes, 'thread', 'rank', 'host']),
    onlyMpi: flag('onlyMpi'),
    search: given.get('search') ?? '',
    group: choice('group', GROUPS),
    inverted: flag('inverted'),
    byProcess: flag('byProcess'),
    focus: index('focus', data.frames),
    zoom: given.get('zoom') ?? '',
    listed: index('listed', data.frames),
  };
}

let rememberTimer = 0;

/** @param {Data} data @param {State} state */
function addressOf(data, state) {
  const defaults = new Map(Object.entries(defaultState(data)));
  const changed = Object.entries(state).filter(([key, value]) => value !== defaults.get(key));
  return String(new URLSearchParams(changed.map(([key, value]) => [key, String(value)])));
}

/** @param {Data} data @param {State} state */
export function rememberState(data, state) {
  clearTimeout(rememberTimer);
  rememberTimer = setTimeout(() => {
    const hash = addressOf(data, state);
    // An address that says the same in other words gets no successor, or Back could not pass it.
    if ([location.hash.slice(1), addressOf(data, stateFromAddress(data))].includes(hash)) return;
    // Assigning to `location` would take the keyboard's focus away.
    history.pushState(null, '', `#${hash}`);
  }, REMEMBER_AFTER_MS);
}
