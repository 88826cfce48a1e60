// What an analysis adds to the summary: metrics, tables and advice. They are of the whole run.

import { card, clamp, make, shareBar } from './dom.js';
import { formatCount } from './format.js';

/** @import { MetricDetails, Summary } from './data.js' */

const METRIC_INDENT = 16;

/** @param {string | number | null} value @param {string} unit */
function valueText(value, unit) {
  if (typeof value !== 'number') return value ?? '–';
  if (unit === '%') return `${value.toFixed(1)}%`;
  const isCount = Math.abs(value) >= 1000 || (Number.isInteger(value) && unit !== 's');
  return `${isCount ? formatCount(value) : value.toFixed(3)} ${unit}`.trim();
}

/** @param {string} name @param {number} value @param {MetricDetails} details */
function metricRow(name, value, { unit = '', level = 0, coverage, flag, note }) {
  const label = make(
    'td',
    '',
    name,
    coverage === undefined
      ? null
      : make('span', 'faint', ` (counted ${(100 * coverage).toFixed(0)}% of the time)`),
    note ? make('span', 'faint', ` (${note})`) : null,
  );
  label.style.paddingLeft = `${level * METRIC_INDENT}px`;
  return make(
    'tr',
    flag ? 'flagged' : '',
    label,
    make('td', 'numeral', valueText(value, unit)),
    make('td', 'gauge', unit === '%' ? shareBar(clamp(value / 100, 0, 1)) : null),
  );
}

/** @param {Summary} summary */
export function metricsCard({ metrics, metric_details: details = {} }) {
  const rows = Object.entries(metrics).map(([name, value]) =>
    metricRow(name, value, details[name] ?? {}),
  );
  return rows.length ? card('Metrics, of the whole run', make('table', '', ...rows)) : null;
}

/** @param {Summary} summary */
export function adviceCard({ advice = [], metric_details: details = {} }) {
  const flags = Object.entries(details).flatMap(([name, of]) =>
    of?.flag ? [make('p', '', make('span', 'flagged', `${name}: `), of.flag)] : [],
  );
  const lines = [...flags, ...advice.map((sentence) => make('p', '', sentence))];
  return lines.length ? card('Advice', ...lines) : null;
}

/** @param {Summary} summary */
export function tableCards({ tables = [] }) {
  return tables
    .filter(({ rows }) => rows.length)
    .map(({ title, columns, rows }) => {
      const styles = rows[0].map((value) => (typeof value === 'string' ? '' : 'numeral'));
      return card(
        `${title}, of the whole run`,
        make(
          'table',
          '',
          make('tr', '', ...columns.map((column, i) => make('th', styles[i], column.title))),
          ...rows.map((row) =>
            make(
              'tr',
              '',
              ...columns.map(({ unit }, i) => make('td', styles[i], valueText(row[i], unit))),
            ),
          ),
        ),
      );
    });
}
