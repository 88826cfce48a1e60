// What ran, where its time went, and how far the numbers can be trusted.

import { button, card, fill, make, part, swatch } from './dom.js';
import { formatBytes, formatCount, formatReal, formatSeconds } from './format.js';
import { amountCell } from './grid.js';
import { groupFilter, groupLabel, ranked } from './selection.js';
import { adviceCard, metricsCard, tableCards } from './sheet.js';

/** @import { App } from './app.js' */
/** @import { Summary } from './data.js' */

const TOP_FUNCTIONS = 12;
const TOP_OTHERS = 5;
const LISTED_MARKS = 20;
const LISTED_TARGETS = 8;
const SAMPLERS = new Map([
  ['sw', "the kernel's timer"],
  ['hw', 'hardware events'],
  ['ptrace', 'ptrace'],
]);

/** @param {string} title @param {string[][]} pairs of a label and a text, which may be empty */
function factsCard(title, pairs, className = '') {
  const items = pairs
    .filter(([, text]) => text)
    .flatMap(([label, text]) => [make('dt', '', label), make('dd', '', text)]);
  return items.length ? card(title, make('dl', className, ...items)) : null;
}

/** Rounds down, so that "100%" means all. @param {Summary} summary */
function completeShare({ stacks, samples }) {
  return `${(Math.floor((stacks.complete * 1000) / samples) / 10).toFixed(1)}%`;
}

/** @param {Summary} summary */
function figures(summary) {
  const { elapsed_s: elapsed, paused_s: paused, cpu_time_s: cpu, lost_samples: lost } = summary;
  const isWholeRun = !summary.ring_buffer_s || summary.ring_buffer_s >= elapsed;
  const busy = cpu && elapsed > paused ? cpu / (elapsed - paused) : 0;
  const cpuNote = isWholeRun
    ? `${busy.toFixed(2)} CPUs busy on average`
    : `in the last ${summary.ring_buffer_s} s or so`;
  const hasStacks = summary.stacks_collected !== false && summary.samples > 0;
  return [
    ['Elapsed', formatSeconds(elapsed), paused ? `${formatSeconds(paused)} of it paused` : ''],
    ['CPU time', cpu ? formatSeconds(cpu) : '–', cpu ? cpuNote : 'none measured'],
    ['Samples', formatCount(summary.samples), `${lost ? formatCount(lost) : 'none'} lost`],
    [
      'Complete stacks',
      hasStacks ? completeShare(summary) : '–',
      hasStacks ? '' : 'none collected',
    ],
  ].map(([label, value, note]) =>
    make(
      'div',
      'card figure',
      make('h2', '', label),
      make('b', '', value),
      make('span', 'faint', note),
    ),
  );
}

/** @param {Summary} summary */
function runFacts({ targets, stop_reason: reason, program_end: end, marks = [], redacted }) {
  const listed = marks.slice(0, LISTED_MARKS).map((m) => `${formatSeconds(m.time_s)} ${m.label}`);
  if (marks.length > LISTED_MARKS) listed.push(`and ${marks.length - LISTED_MARKS} more`);
  return [
    ...targets
      .slice(0, LISTED_TARGETS)
      .filter(({ arch }) => arch)
      .map(({ hostname, host = hostname, arch, kernel, cpus, cpu }) => [
        'Target',
        `${host}: ${arch}, Linux ${kernel}, ${cpus} CPU${cpus === 1 ? '' : 's'} (${cpu})`,
      ]),
    [
      'Target',
      targets.length > LISTED_TARGETS
        ? `and ${formatCount(targets.length - LISTED_TARGETS)} more`
        : '',
    ],
    ['Arguments', redacted ? 'left out; to add them, export again with -arguments' : ''],
    ['Ended', end?.startsWith(reason) ? end : [reason, end].filter(Boolean).join('; ')],
    ['Marks', listed.join(', ')],
  ];
}

/** @param {Summary} summary */
function samplingText({
  sampler,
  sampling_interval_s: interval,
  event_samples: ofEvents,
  imported,
}) {
  if (imported) return imported.sampling;
  if (!SAMPLERS.has(sampler)) return sampler === 'none' ? 'none: this collection only counts' : '';
  const rate = `one sample for each ${formatReal(interval * 1000)} ms of CPU time`;
  const events = ofEvents ? `, and ${formatCount(ofEvents)} of events` : '';
  return `${SAMPLERS.get(sampler)}, ${rate}${events}`;
}

/** @param {Summary} summary */
function receipt(summary) {
  const { stacks, agent } = summary;
  return [
    ['Sampling', samplingText(summary)],
    [
      'Samples',
      `${formatCount(summary.samples)}; ${formatCount(summary.lost_samples)} lost, ` +
        `${formatCount(summary.unresolved_samples)} without a name`,
    ],
    [
      'Stacks',
      summary.stacks_collected === false
        ? 'not collected'
        : `${formatCount(stacks.complete)} complete, ${formatCount(stacks.joined)} joined, ` +
          `${formatCount(stacks.truncated)} truncated`,
    ],
    [
      'Link',
      summary.wire_bytes && !summary.imported
        ? `${formatBytes(summary.wire_bytes)} received; ` +
          `${formatBytes(summary.fetched_bytes)} of binaries fetched`
        : '',
    ],
    [
      'Agent',
      agent.peak_rss_bytes
        ? `${formatSeconds(agent.cpu_time_s ?? 0)} of CPU time, ` +
          `${formatBytes(agent.peak_rss_bytes)} of memory`
        : '',
    ],
  ];
}

/** Metrics that are missing for one reason are named together. @param {Summary} summary */
function unavailableFacts({ unavailable }) {
  /** @type {Map<string, string[]>} */
  const byReason = new Map();
  for (const [name, reason] of Object.entries(unavailable)) {
    byReason.set(reason, [...(byReason.get(reason) ?? []), name]);
  }
  return [...byReason].map(([reason, names]) => [names.join(', '), reason]);
}

export class SummaryView {
  /** @param {App} app */
  constructor(app) {
    const { summary, scope, version } = app.data;
    const warnings =
      summary.status === 'partial'
        ? [`The result is partial: ${summary.stop_reason}.`, ...summary.warnings]
        : summary.warnings;
    this.app = app;
    fill(part('warnings'), ...warnings.map((warning) => make('p', '', warning)));
    fill(part('figures'), ...figures(summary));
    fill(part('advice'), adviceCard(summary));
    fill(part('tables'), app.onlyCounts ? metricsCard(summary) : null, ...tableCards(summary));
    fill(
      part('facts'),
      app.onlyCounts ? null : metricsCard(summary),
      factsCard('Run', [
        ...runFacts(summary),
        ['Exported', `by sonde ${version}${scope && `, with ${scope}`}`],
      ]),
      factsCard('Receipt', receipt(summary)),
      factsCard('Unavailable', unavailableFacts(summary), 'stacked'),
    );
  }

  /** @param {string} group @param {string} title @param {number} limit */
  ranking(group, title, limit) {
    const { app } = this;
    const { data, selection } = this.app;
    const amounts = selection.grouped(group);
    const indexes = ranked(amounts);
    const isFunction = group === 'function';
    if (indexes.length < (isFunction ? 1 : 2)) return null;
    const rows = indexes.slice(0, limit).map((index) => {
      const name = button(
        groupLabel(data, group, index),
        () => {
          if (isFunction) app.open(index);
          else
            app.update(
              group === 'object' ? { view: 'bottom-up', group } : groupFilter(data, group, index),
            );
        },
        'link name',
      );
      return make(
        'div',
        'ranked',
        make('div', 'tree', isFunction ? swatch(data.frames[index].colour) : null, name),
        make('div', 'cost', ...amountCell(selection, amounts[index], selection.total)),
      );
    });
    const more =
      indexes.length > limit
        ? button(
            `All ${formatCount(indexes.length)}…`,
            () => app.update({ view: 'bottom-up', group }),
            'link more',
          )
        : null;
    return card(`${title} by ${selection.metric.title}`, ...rows, more);
  }

  paint() {
    fill(
      part('rankings'),
      this.ranking('function', 'Functions', TOP_FUNCTIONS),
      this.ranking('object', 'Objects', TOP_OTHERS),
      this.ranking('call', 'MPI calls', TOP_OTHERS),
      this.ranking('module', 'Modules', TOP_OTHERS),
      this.ranking('host', 'Hosts', TOP_OTHERS),
      this.ranking('rank', 'Ranks', TOP_OTHERS) ??
        this.ranking('process', 'Processes', TOP_OTHERS) ??
        this.ranking('thread', 'Threads', TOP_OTHERS),
    );
  }
}
