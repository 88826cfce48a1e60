// Sums the samples that pass the filters, by the rules of host/profile/query.c.

import { NONE } from './state.js';
import { placeOf, streamOf, streamPasses } from './streams.js';

/** @import { Data, Metric } from './data.js' */
/** @import { Shape } from './shape.js' */
/** @import { State } from './state.js' */

/** @param {Data} data @param {State} state @param {number} thread */
export function threadPasses(data, state, thread) {
  const { process, track } = data.threads[thread];
  return (
    (state.thread === NONE || state.thread === thread || state.thread === track) &&
    (state.process === NONE || state.process === process) &&
    (!state.program || state.program === data.processes[process].name) &&
    streamPasses(data, state, data.processes[process].stream)
  );
}

/**
 * The first index from `low` whose time is at least `time`.
 * @param {ArrayLike<number>} times @param {number} low @param {number} high @param {number} time
 */
export function firstAt(times, low, high, time) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * @param {Float64Array} amounts @param {number} count of the sums
 * @param {(index: number) => number} keyOf
 */
export function sumBy(amounts, count, keyOf) {
  const sums = new Float64Array(count);
  for (let i = 0; i < amounts.length; i++) if (amounts[i]) sums[keyOf(i)] += amounts[i];
  return sums;
}

/** The indexes of the amounts that are not 0, largest first. @param {Float64Array} amounts */
export function ranked(amounts) {
  const indexes = [];
  for (let i = 0; i < amounts.length; i++) if (amounts[i]) indexes.push(i);
  return indexes.sort((a, b) => amounts[b] - amounts[a]);
}

/**
 * A sample counts if its time is in the range; what lasts, by as much of it as is.
 * @param {Metric} metric @param {number} thread @param {{begin: number, end: number} | null} range
 * @param {(site: number, amount: number, whole: number) => void} visit
 */
export function visitSamples({ first, site, time, weight, lasts }, thread, range, visit) {
  let [low, high] = [first[thread], first[thread + 1]];
  if (range) high = firstAt(time, low, high, range.end);
  if (range && !lasts) low = firstAt(time, low, high, range.begin);
  for (let i = low; i < high; i++) {
    if (!range || !lasts) {
      visit(site[i], weight[i], weight[i]);
      continue;
    }
    const before = Math.max(0, (range.begin - time[i]) * 1000);
    const amount = Math.min(weight[i], (range.end - time[i]) * 1000) - before;
    if (amount > 0 || !before) visit(site[i], amount, weight[i]);
  }
}

export class Selection {
  /**
   * @param {Data} data @param {Shape} shape @param {State} state
   * @param {Selection} [spent] one that is no longer needed, whose large arrays are used again
   */
  constructor(data, shape, state, spent) {
    const { paths, sites, frames } = data;
    this.data = data;
    this.shape = shape;
    this.metric = data.metrics[state.metric];
    this.hasRange = state.begin > data.begin || state.end < data.end;
    /** @type {Float64Array} */
    this.bySite = spent?.bySite.fill(0) ?? new Float64Array(sites.path.length);
    /** @type {Float64Array} */
    this.pathSelf = spent?.pathSelf.fill(0) ?? new Float64Array(paths.parent.length);
    /** @type {Float64Array} */
    this.pathTotal = spent?.pathTotal ?? new Float64Array(paths.parent.length);
    this.byThread = new Float64Array(data.threads.length);
    this.frameSelf = new Float64Array(frames.length);
    this.frameTotal = new Float64Array(frames.length);
    const passing = shape.passingSites(state, this.hasRange);
    for (let thread = 0; thread < data.threads.length; thread++) {
      if (threadPasses(data, state, thread)) this.addThread(thread, passing, state);
    }
    this.addSites();
    this.addPaths();
    this.total = this.pathTotal[0];
  }

  addSites() {
    const { bySite, pathSelf, frameSelf } = this;
    const { path } = this.data.sites;
    const { siteFrame } = this.shape;
    for (let site = 0; site < bySite.length; site++) {
      if (bySite[site] === 0) continue;
      pathSelf[path[site]] += bySite[site];
      frameSelf[siteFrame[site]] += bySite[site];
    }
  }

  addPaths() {
    const { pathTotal, frameTotal } = this;
    const { parent, frame } = this.data.paths;
    const { outermost } = this.shape;
    pathTotal.set(this.pathSelf);
    for (let path = parent.length - 1; path > 0; path--) {
      const total = pathTotal[path];
      if (total === 0) continue;
      pathTotal[parent[path]] += total;
      frameTotal[frame[path]] += total * outermost[path];
    }
  }

  /** @param {number} thread @param {Uint8Array} passing @param {State} state */
  addThread(thread, passing, state) {
    const { bySite, byThread } = this;
    visitSamples(this.metric, thread, this.hasRange ? state : null, (site, amount) => {
      if (!passing[site]) return;
      bySite[site] += amount;
      byThread[thread] += amount;
    });
  }

  /** Own amounts, by one of GROUPS. @param {string} group */
  grouped(group) {
    const { data } = this;
    const { frames, modules, threads, processes, objects, sites } = data;
    switch (group) {
      case 'module':
        return sumBy(this.frameSelf, modules.length, (frame) => frames[frame].module);
      case 'thread':
        return this.byThread;
      case 'process':
        return sumBy(this.byThread, processes.length, (thread) => threads[thread].process);
      case 'host':
      case 'rank':
        return sumBy(this.byThread, (group === 'rank' ? data.ranks : data.hosts).length, (thread) =>
          placeOf(data, group, streamOf(data, thread)),
        );
      case 'call':
        return sumBy(this.bySite, data.calls.length, (site) => sites.call[site]);
      case 'object':
        return sumBy(this.bySite, objects.length, (site) => sites.object[site]);
      default:
        return this.frameSelf;
    }
  }
}

/** @param {Data} data @param {string} group @param {number} index */
export function groupLabel(data, group, index) {
  switch (group) {
    case 'module':
      return data.modules[index];
    case 'thread':
      return data.threads[index].name + data.streams[streamOf(data, index)].place;
    case 'process': {
      const { name, pid, stream } = data.processes[index];
      return (pid ? `${name} (PID: ${pid})` : name) + data.streams[stream].place;
    }
    case 'host':
      return data.hosts[index];
    case 'rank':
      return data.ranks[index] === NONE ? '[no rank]' : `rank ${data.ranks[index]}`;
    case 'call':
      return data.calls[index];
    case 'object':
      return data.objects[index];
    default:
      return data.frames[index].name;
  }
}

/**
 * What makes a filter of one of a group.
 * @param {Data} data @param {string} group @param {number} index @returns {Partial<State>}
 */
export function groupFilter(data, group, index) {
  if (group === 'rank') return { ranks: data.ranks[index] >= 0 ? String(data.ranks[index]) : '' };
  if (group === 'task' && index !== NONE) return { task: index, metric: data.deviceMetric };
  return { [group]: index };
}
