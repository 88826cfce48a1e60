// The timeline's lanes: of threads, ranks or hosts, of devices' queues, and of series.

import { addDensity, metricColour, seriesDensity, seriesMean } from './density.js';
import { make } from './dom.js';
import { formatAmount, formatBytes, formatDuration, formatReal, formatShare } from './format.js';
import { firstAt, groupFilter, groupLabel, threadPasses, visitSamples } from './selection.js';
import { NONE } from './state.js';
import { placeOf, streamOf, streamPasses } from './streams.js';

/** @import { App } from './app.js' */
/** @import { Metric, Series } from './data.js' */
/** @import { Content } from './dom.js' */
/** @import { State } from './state.js' */
/** @import { TimeAxis } from './time_axis.js' */

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {string} [note]
 * @property {Partial<State>} [filter] that shows it alone
 * @property {string[]} colours of its layers, from the bottom up; a name is of the style sheet
 * @property {number | 'peak' | 'threads'} full its top: a value, its peak, or enough whole threads
 * @property {() => string} amount in the range
 * @property {(axis: TimeAxis) => Float64Array[]} bin
 * @property {(values: number[], from: number, to: number) => Content} describe one bin
 * @property {Float64Array[]} [layers] once it is binned
 */

// More series or queues than this would push the threads out of sight, so they come after them.
const LEADING_LANES = 8;
const STATE_NAMES = new Map([
  ['running', 'Running'],
  ['waiting', 'Waiting'],
  ['preempted', 'Preempted'],
]);

/** What a thread's lane shows, from the bottom up. @param {App} app */
export function threadLayers({ data, shape, state, selection: { metric } }) {
  const passing = shape.passingSites({ ...state, task: NONE }, true);
  const waits = data.metrics.filter(({ kind }) => kind === 'wait');
  const metrics = metric.kind === 'count' ? [metric] : [data.metrics[0], ...waits.reverse()];
  return metrics.flatMap((of) => {
    const colour = metricColour(of);
    const layer = { metric: of, name: STATE_NAMES.get(colour) ?? of.title, colour, passing };
    if (colour !== 'running' || data.calls.length < 2) return [layer];
    /** @param {boolean} inMpi */
    const only = (inMpi) =>
      passing.map((passes, site) => {
        const call = data.sites.call[site];
        return Number(passes && (!!call && call !== data.unsampledCall) === inMpi);
      });
    return [
      { ...layer, passing: only(false) },
      { metric: of, name: 'In MPI', colour: 'mpi', passing: only(true) },
    ];
  });
}

/** @typedef {ReturnType<typeof threadLayers>} ThreadLayers */

/**
 * @param {App} app @param {ThreadLayers} layers @param {number} index of a thread, rank or host
 * @param {number[]} threads @returns {Lane}
 */
function threadLane(app, layers, index, threads) {
  const { data } = app;
  const group = app.state.lanes;
  const counts = layers[0].metric.kind === 'count';
  /** @param {number} value */
  const text = (value) => {
    if (counts) return `${formatReal(value)} a second`;
    return group === 'thread' ? formatShare(Math.min(value, 1), 1) : value.toFixed(2);
  };
  return {
    name: groupLabel(data, group, index),
    note:
      group === 'thread'
        ? groupLabel(data, 'process', data.threads[index].process)
        : data.hosts[data.streams[streamOf(data, threads[0])].host],
    filter: groupFilter(data, group, index),
    colours: layers.map(({ colour }) => colour),
    full: counts ? 'peak' : group === 'thread' ? 1 : 'threads',
    amount: () => {
      const { metric, byThread } = app.selection;
      return formatAmount(
        metric,
        threads.reduce((sum, thread) => sum + byThread[thread], 0),
      );
    },
    bin: (axis) =>
      layers.map(({ metric, passing }) => {
        const bins = new Float64Array(axis.width);
        for (const thread of threads) addDensity([bins], axis, metric, thread, passing);
        return bins;
      }),
    describe: (values) => layers.map(({ name }, i) => `${name} ${text(values[i])}`).join(' · '),
  };
}

/**
 * Threads go by their weight over the whole run, so that a drag does not move them.
 * @param {App} app @param {ThreadLayers} layers
 */
function threadLanes(app, layers) {
  const { data, state, shape, selection } = app;
  const passing = shape.passingSites({ ...state, task: NONE }, true);
  /** @type {(of: Metric, thread: number) => number} */
  const weightOf = ({ first, site, weight }, thread) => {
    let sum = 0;
    for (let i = first[thread]; i < first[thread + 1]; i++) sum += weight[i] * passing[site[i]];
    return sum;
  };
  /** @type {{index: number, threads: number[], weight: number}[]} */
  const lanes = [];
  data.threads.forEach(({ track }, thread) => {
    if (!threadPasses(data, state, thread)) return;
    const weight = weightOf(selection.metric, thread);
    if (!weight && !layers.some(({ metric }) => weightOf(metric, thread))) return;
    const index =
      state.lanes === 'thread'
        ? (track ?? thread)
        : placeOf(data, state.lanes, streamOf(data, thread));
    const lane = (lanes[index] ??= { index, threads: [], weight: 0 });
    lane.threads.push(thread);
    lane.weight += weight;
  });
  if (state.lanes === 'thread') lanes.sort((a, b) => b.weight - a.weight);
  return lanes.flatMap(({ index, threads }) => threadLane(app, layers, index, threads));
}

/**
 * Describes the task that has most of a span of time.
 * @param {App} app @param {Metric} tasks @param {number} from @param {number} to
 */
function taskText({ data }, { site, time, weight }, from, to) {
  let [best, most] = [-1, 0];
  for (let i = firstAt(time, 0, time.length, to) - 1; i >= 0; i--) {
    const overlap = Math.min(to, time[i] + weight[i] / 1000) - Math.max(from, time[i]);
    if (overlap > most) [best, most] = [i, overlap];
  }
  if (best < 0) return 'idle';
  const { name, sizes, bytes } = data.tasks[data.sites.task[site[best]]];
  const facts = [formatDuration(weight[best]), sizes, bytes ? formatBytes(bytes) : ''];
  return make(
    'span',
    '',
    make('b', 'name', data.taskNames[name]),
    ` ${facts.filter(Boolean).join(' · ')}`,
  );
}

/** @param {App} app @returns {Lane[]} */
function queueLanes(app) {
  const { data, state, shape, taskColours } = app;
  const metric = data.metrics[data.deviceMetric];
  if (!metric) return [];
  const passing = shape.passingSites(state, true);
  const colours = [...new Set(taskColours)];
  const layerOf = Uint8Array.from(
    data.sites.task,
    (task) => 1 + colours.indexOf(taskColours[data.tasks[task].name]),
  );
  /** @type {number[][]} */
  const byQueue = [];
  for (let thread = 0; thread < data.threads.length; thread++) {
    if (!threadPasses(data, state, thread)) continue;
    for (let i = metric.first[thread]; i < metric.first[thread + 1]; i++) {
      const site = metric.site[i];
      if (passing[site]) (byQueue[data.tasks[data.sites.task[site]].queue] ??= []).push(i);
    }
  }
  return byQueue.flatMap((indexes, queue) => {
    indexes.sort((a, b) => metric.time[a] - metric.time[b]);
    /** The queue's tasks, as if one thread had them all. */
    const tasks = {
      ...metric,
      first: Uint32Array.of(0, indexes.length),
      site: Uint32Array.from(indexes, (i) => metric.site[i]),
      time: Float64Array.from(indexes, (i) => metric.time[i]),
      weight: Float64Array.from(indexes, (i) => metric.weight[i]),
    };
    return {
      name: data.queues[queue].name,
      note: data.queues[queue].device,
      colours,
      full: 1,
      amount: () => {
        let sum = 0;
        visitSamples(tasks, 0, app.state, (_, amount) => (sum += amount));
        return formatAmount(metric, sum);
      },
      bin: (axis) => {
        const layers = colours.map(() => new Float64Array(axis.width));
        addDensity(layers, axis, tasks, 0, layerOf);
        return layers;
      },
      describe: (_, from, to) => taskText(app, tasks, from, to),
    };
  });
}

/** @param {App} app @param {Series} series @returns {Lane} */
function seriesLane(app, series) {
  return {
    name: series.name,
    colours: ['counted'],
    full: series.unit === '%' ? series.values.reduce((a, b) => Math.max(a, b), 100) : 'peak',
    amount: () => {
      const mean = seriesMean(series, app.state.begin, app.state.end);
      return mean === null ? '' : `${formatReal(mean)} ${series.unit}`.trim();
    },
    bin: (axis) => [seriesDensity(axis, series)],
    describe: ([value]) => `${formatReal(value)} ${series.unit}`,
  };
}

/** @param {App} app @param {ThreadLayers} layers */
export function listLanes(app, layers) {
  const { data, state } = app;
  const series = data.series.filter(({ stream }) => streamPasses(data, state, stream));
  const others = [series.map((one) => seriesLane(app, one)), queueLanes(app)];
  return [
    ...others.filter(({ length }) => length <= LEADING_LANES).flat(),
    ...threadLanes(app, layers),
    ...others
      .filter(({ length }) => length > LEADING_LANES)
      .reverse()
      .flat(),
  ];
}
