// Samples and series, in bins along a time axis.

import { clamp } from './dom.js';
import { firstAt } from './selection.js';

/** @import { Metric, Series } from './data.js' */
/** @import { TimeAxis } from './time_axis.js' */

/**
 * Adds a thread's samples to the bins. Time is spread over the moments that it stands for, so a bin
 * is 1 where one thread ran, or waited, all through it. Counts become events a second.
 * @param {Float64Array[]} layers @param {TimeAxis} axis @param {Metric} metric
 * @param {number} thread @param {Uint8Array} layerOf by site: 1 for the first, and 0 for none
 */
export function addDensity(layers, axis, metric, thread, layerOf) {
  const { first, site, time, weight, kind, lasts } = metric;
  const scale = layers[0].length / (axis.end - axis.begin);
  const [low, high] = [first[thread], first[thread + 1]];
  const start = lasts ? low : firstAt(time, low, high, axis.begin);
  const stop = Math.min(high, firstAt(time, low, high, axis.end) + Number(kind === 'cpu'));
  for (let i = start; i < stop; i++) {
    if (!layerOf[site[i]]) continue;
    const bins = layers[layerOf[site[i]] - 1];
    const at = (time[i] - axis.begin) * scale;
    if (kind === 'count') {
      bins[Math.floor(at)] += weight[i] * scale * 1e6;
      continue;
    }
    const length = (weight[i] / 1000) * scale;
    const from = Math.max(kind === 'cpu' ? at - length : at, 0);
    const to = Math.min(kind === 'cpu' ? at : at + length, bins.length);
    for (let bin = Math.floor(from); bin < to; bin++) {
      bins[bin] += Math.min(to, bin + 1) - Math.max(from, bin);
    }
  }
}

/** A point holds since the one before it. @param {TimeAxis} axis @param {Series} series */
export function seriesDensity(axis, { begin, times, values }) {
  const bins = new Float64Array(axis.width);
  const scale = bins.length / (axis.end - axis.begin);
  for (let i = firstAt(times, 0, times.length, axis.begin); i < times.length; i++) {
    const from = Math.max(((times[i - 1] ?? begin) - axis.begin) * scale, 0);
    const to = Math.min((times[i] - axis.begin) * scale, bins.length);
    if (from >= bins.length) break;
    for (let bin = Math.floor(from); bin < to; bin++) {
      bins[bin] += values[i] * (Math.min(to, bin + 1) - Math.max(from, bin));
    }
  }
  return bins;
}

/**
 * The mean over the part of a range that has points.
 * @param {Series} series @param {number} begin @param {number} end
 */
export function seriesMean(series, begin, end) {
  const { times, values } = series;
  let [sum, covered] = [0, 0];
  for (let i = firstAt(times, 0, times.length, begin); i < times.length; i++) {
    const length = Math.min(times[i], end) - Math.max(times[i - 1] ?? series.begin, begin);
    if (length < 0) break;
    sum += values[i] * length;
    covered += length;
  }
  return covered ? sum / covered : null;
}

/** Each layer with all those before it added. @param {Float64Array[]} layers */
export function stack(layers) {
  let below = new Float64Array(layers[0].length);
  return layers.map((bins) => (below = below.map((sum, bin) => sum + bins[bin])));
}

/** @param {Float64Array[]} stacked */
export function peakOf(stacked) {
  return stacked[stacked.length - 1].reduce((peak, value) => Math.max(peak, value), 0);
}

/**
 * Fills the areas below stacked layers.
 * @param {CanvasRenderingContext2D} pen @param {Float64Array[]} stacked @param {string[]} colours
 * @param {{left: number, width: number, bottom: number, height: number}} box
 * @param {number} full the value at the box's top
 */
export function drawStack(pen, stacked, colours, { left, width, bottom, height }, full) {
  for (let layer = stacked.length - 1; layer >= 0; layer--) {
    const bins = stacked[layer];
    let before = 0;
    pen.beginPath();
    pen.moveTo(left, bottom);
    for (let bin = 0; bin <= bins.length; bin++) {
      // Whatever is there at all gets a pixel.
      const level = bins[bin] > 0 ? clamp(Math.round((height * bins[bin]) / full), 1, height) : 0;
      if (level === before) continue;
      const x = left + Math.round((bin * width) / bins.length);
      pen.lineTo(x, bottom - before);
      pen.lineTo(x, bottom - level);
      before = level;
    }
    pen.fillStyle = colours[layer];
    pen.fill();
  }
}

/** The name of a metric's colour in the style sheet. @param {Metric} metric */
export function metricColour({ kind, name }) {
  return name === 'preempted-time'
    ? 'preempted'
    : { cpu: 'running', wait: 'waiting', task: 'counted', count: 'counted' }[kind];
}
