// Numbers as text, the same in every locale, and as the command line has them.

/** @import { Metric } from './data.js' */

const GROUPED = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const PRECISE = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 4 });

/** @param {number} count */
export function formatCount(count) {
  return GROUPED.format(count);
}

/** @param {number} value */
export function formatReal(value) {
  return Math.abs(value) >= 1000 ? GROUPED.format(value) : PRECISE.format(value);
}

/** What would round to nothing gets more places. @param {number} seconds */
export function formatSeconds(seconds) {
  return `${seconds.toFixed(seconds > 0 && seconds < 0.0005 ? 6 : 3)} s`;
}

/** Of a task, which may last microseconds. @param {number} ns */
export function formatDuration(ns) {
  if (ns >= 1e9) return formatSeconds(ns / 1e9);
  return ns >= 1e6 ? `${formatReal(ns / 1e6)} ms` : `${formatReal(ns / 1e3)} µs`;
}

/** @param {Metric} metric @param {number} amount */
export function formatAmount(metric, amount) {
  return metric.kind === 'count' ? formatCount(amount) : formatSeconds(amount / 1e9);
}

/** @param {number} amount @param {number} whole */
export function formatShare(amount, whole) {
  return `${(whole ? (100 * amount) / whole : 0).toFixed(1)}%`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  const units = ['B', 'kB', 'MB', 'GB', 'TB'];
  let unit = 0;
  while (bytes / 1000 ** unit >= 999.95 && unit + 1 < units.length) unit++;
  return `${(bytes / 1000 ** unit).toFixed(unit ? 1 : 0)} ${units[unit]}`;
}
