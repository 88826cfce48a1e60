// Sums the samples that pass the filters, by the rules of host/profile/query.c.

import { NONE } from './state.js';

/** @import { Data } from './data.js' */
/** @import { Shape } from './shape.js' */
/** @import { State } from './state.js' */

/** @param {Data} data @param {State} state @param {number} thread */
export function threadPasses(data, state, thread) {
  const { process } = data.threads[thread];
  return (
    (state.thread === NONE || state.thread === thread) &&
    (state.process === NONE || state.process === process) &&
    (!state.program || state.program === data.processes[process].name) &&
    (state.host === NONE || state.host === data.processes[process].host)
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
    const passing = shape.passingSites(state.module, this.hasRange);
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

  /**
   * A sample counts if its time is in the range; a wait, by as much of it as is.
   * @param {number} thread @param {Uint8Array} passing @param {State} state
   */
  addThread(thread, passing, { begin, end }) {
    const { first, site, time, weight, kind } = this.metric;
    const { bySite } = this;
    const clipped = this.hasRange && kind === 'wait';
    let [low, high] = [first[thread], first[thread + 1]];
    if (this.hasRange) high = firstAt(time, low, high, end);
    if (this.hasRange && !clipped) low = firstAt(time, low, high, begin);
    let sum = 0;
    for (let i = low; i < high; i++) {
      const amount = clipped
        ? Math.min(weight[i], (end - time[i]) * 1000) - Math.max(0, (begin - time[i]) * 1000)
        : weight[i];
      if (amount <= 0 || !passing[site[i]]) continue;
      bySite[site[i]] += amount;
      sum += amount;
    }
    this.byThread[thread] = sum;
  }

  /** Own amounts, by one of GROUPS. @param {string} group */
  grouped(group) {
    const { frames, modules, threads, processes, hosts, objects, sites } = this.data;
    switch (group) {
      case 'module':
        return sumBy(this.frameSelf, modules.length, (frame) => frames[frame].module);
      case 'thread':
        return this.byThread;
      case 'process':
        return sumBy(this.byThread, processes.length, (thread) => threads[thread].process);
      case 'host':
        return sumBy(this.byThread, hosts.length, (i) => processes[threads[i].process].host);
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
      return data.threads[index].name;
    case 'process': {
      const { name, pid } = data.processes[index];
      return pid ? `${name} (PID: ${pid})` : name;
    }
    case 'host':
      return data.hosts[index];
    case 'object':
      return data.objects[index];
    default:
      return data.frames[index].name;
  }
}
