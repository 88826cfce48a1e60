// How each row is spread over ranks or hosts, by the rules of host/profile/imbalance.c.

import { threadPasses, visitSamples } from './selection.js';

/** @import { App } from './app.js' */

const OUTLIER_DEVIATIONS = 5;
const OUTLIER_SAMPLING_DEVIATIONS = 3;
const OUTLIER_SHARE_OF_MEDIAN = 0.1;
const OUTLIER_SHARE_OF_TOTAL = 0.01;
const MEDIAN_DISTANCE_SCALE = 1.4826;

/** @param {Float64Array} values */
function medianOf(values) {
  const sorted = values.toSorted();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export class Spread {
  /**
   * @param {{count: number, isSampled: boolean, least: number}} judge what all rows share: how many
   *   members there are, and the least distance of an outlier
   */
  constructor(judge) {
    this.judge = judge;
    /** Those that have any, in rising order. @type {number[]} */
    this.members = [];
    /** @type {number[]} */
    this.amounts = [];
    this.samples = 0;
    this.sum = 0;
    this.min = 0;
    this.mean = 0;
    this.max = 0;
    this.lowest = 0;
    this.highest = 0;
  }

  /** Members come in rising order. @param {number} member @param {number} amount */
  add(member, amount) {
    const last = this.members.length - 1;
    if (last >= 0 && this.members[last] === member) this.amounts[last] += amount;
    else {
      this.members.push(member);
      this.amounts.push(amount);
    }
    this.samples++;
    this.sum += amount;
  }

  /** Once all is added. */
  settle() {
    const { members, amounts } = this;
    this.mean = this.sum / this.judge.count;
    this.max = amounts.reduce((most, amount) => Math.max(most, amount), 0);
    this.highest = members[amounts.indexOf(this.max)] ?? 0;
    if (members.length === this.judge.count) {
      this.min = amounts.reduce((least, amount) => Math.min(least, amount));
      this.lowest = amounts.indexOf(this.min);
    } else {
      while (members[this.lowest] === this.lowest) this.lowest++;
    }
    return this;
  }

  /** Of every member. */
  values() {
    const values = new Float64Array(this.judge.count);
    this.members.forEach((member, i) => (values[member] = this.amounts[i]));
    return values;
  }

  outliers() {
    const { isSampled, least } = this.judge;
    if (this.max - this.min <= least) return [];
    const values = this.values();
    const median = medianOf(values);
    const distances = values.map((value) => Math.abs(value - median));
    const bar = Math.max(
      OUTLIER_DEVIATIONS * MEDIAN_DISTANCE_SCALE * medianOf(distances),
      OUTLIER_SHARE_OF_MEDIAN * median,
      least,
    );
    const quantum = isSampled ? this.sum / this.samples : 0;
    return [...values.keys()].filter((member) => {
      const noise = Math.sqrt(((values[member] + median) / 2) * quantum);
      return distances[member] > Math.max(bar, OUTLIER_SAMPLING_DEVIATIONS * noise);
    });
  }
}

/**
 * A spread for each function outside MPI, for each MPI call, and for their sums.
 * @param {App} app @param {{threads: number[]}[]} members
 */
export function findSpreads({ data, shape, state, selection }, members) {
  const { metric, hasRange } = selection;
  const judge = { count: members.length, isSampled: !metric.lasts, least: 0 };
  /** @type {Spread[]} */
  const functions = new Array(data.frames.length);
  const calls = data.calls.map(() => new Spread(judge));
  const [total, inMpi] = [new Spread(judge), new Spread(judge)];
  const passing = shape.passingSites(state, hasRange);
  members.forEach(({ threads }, member) => {
    for (const thread of threads.filter((one) => threadPasses(data, state, one))) {
      visitSamples(metric, thread, hasRange ? state : null, (site, amount) => {
        if (!passing[site] || !amount) return;
        const call = data.sites.call[site];
        const isInMpi = call && call !== data.unsampledCall;
        const row = isInMpi ? inMpi : (functions[shape.siteFrame[site]] ??= new Spread(judge));
        row.add(member, amount);
        calls[call].add(member, amount);
        total.add(member, amount);
      });
    }
  });
  judge.least = (OUTLIER_SHARE_OF_TOTAL * total.sum) / members.length;
  const unsampled = data.unsampledCall ? calls[data.unsampledCall] : new Spread(judge);
  return { functions, calls, total, inMpi, outsideMpi: calls[0], unsampled };
}
