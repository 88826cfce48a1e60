// The metric, the filters, the range and the search, and the total that they leave.

import { filterKey } from './app.js';
import { amountWithShare } from './details.js';
import { clamp, fill, fitted, make, part, typed } from './dom.js';
import { formatAmount, formatShare } from './format.js';
import { groupFilter, groupLabel, ranked, threadPasses } from './selection.js';
import { defaultState, NO_FILTERS, NONE } from './state.js';
import { parseRanks, streamPasses } from './streams.js';

/** @import { App } from './app.js' */

// A menu offers the hottest. The bottom-up table has the rest.
const MENU_LENGTH = 300;
const PROGRAM = 'program:';

/** @param {App} app */
export function clearFilters(app) {
  const { begin, end, search } = defaultState(app.data);
  app.update({ ...NO_FILTERS, begin, end, search });
}

export class Controls {
  /** @param {App} app */
  constructor(app) {
    const { data } = app;
    this.app = app;
    this.metric = typed('metric', HTMLSelectElement);
    this.search = typed('search', HTMLInputElement);
    this.ranks = typed('ranks', HTMLInputElement);
    this.ends = [typed('begin', HTMLInputElement), typed('end', HTMLInputElement)];
    this.filledFor = '';
    fill(this.metric, ...data.metrics.map(({ title }) => new Option(title)));
    // Where only events were sampled, CPU time would be a false 0.
    this.metric.options[0].disabled = data.metric !== 0 && data.metrics[0].site.length === 0;
    this.metric.addEventListener('change', () =>
      app.update({ metric: this.metric.selectedIndex, task: NONE }),
    );
    this.ranks.addEventListener('input', () =>
      app.update({ ranks: this.ranks.value, process: NONE, thread: NONE }),
    );
    const offered = {
      ranks: data.ranks.length > 1,
      call: data.calls.length > 1,
      task: data.taskNames.length > 0,
    };
    for (const [id, isOffered] of Object.entries(offered)) {
      part(id).parentElement?.toggleAttribute('hidden', !isOffered);
    }
    this.search.addEventListener('input', () => app.update({ search: this.search.value }));
    for (const end of this.ends) end.addEventListener('change', () => this.onRange());
    for (const group of ['host', 'process', 'thread', 'module', 'call', 'task']) {
      const menu = typed(group, HTMLSelectElement);
      menu.addEventListener('change', () => this.onFilter(group, menu.value));
    }
    part('clear').addEventListener('click', () => clearFilters(app));
    for (const box of document.querySelectorAll('.by-process')) {
      box.addEventListener('change', () =>
        app.update({ byProcess: !app.state.byProcess, zoom: '' }),
      );
    }
  }

  /** A wider choice drops the narrower ones. @param {string} group @param {string} value */
  onFilter(group, value) {
    const program = value.startsWith(PROGRAM) ? value.slice(PROGRAM.length) : '';
    const index = program ? NONE : Number(value);
    if (group === 'host') this.app.update({ host: index, process: NONE, program, thread: NONE });
    else if (group === 'process') this.app.update({ process: index, program, thread: NONE });
    else this.app.update(groupFilter(this.app.data, group, index));
  }

  onRange() {
    const { app } = this;
    const { data } = this.app;
    const [begin, end] = this.ends.map((input, i) =>
      input.value
        ? clamp(Math.round(Number(input.value) * 1e6), data.begin, data.end)
        : [data.begin, data.end][i],
    );
    // An end that is typed beyond the other one pushes that to the run's edge.
    const ranges = [
      [begin, end],
      begin === app.state.begin ? [data.begin, end] : [begin, data.end],
    ];
    const [from, to] = ranges.find(([one, other]) => one < other) ?? [data.begin, data.end];
    app.update({ begin: from, end: to });
  }

  /** Processes that share a name can be chosen together. */
  programOptions() {
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const { name } of this.app.data.processes) counts.set(name, (counts.get(name) ?? 0) + 1);
    return [...counts]
      .filter(([, count]) => count > 1)
      .sort((a, b) => b[1] - a[1])
      .map(([name, count]) => new Option(`${fitted(name, 50)} (all ${count})`, PROGRAM + name));
  }

  /**
   * @param {'host' | 'process' | 'thread' | 'module' | 'call'} group
   * @param {(index: number) => boolean} fits
   */
  fillMenu(group, fits) {
    const { data, state } = this.app;
    const amounts = this.app.whole.grouped(group);
    const indexes = ranked(amounts).filter(fits).slice(0, MENU_LENGTH);
    if (state[group] !== NONE && !indexes.includes(state[group])) indexes.push(state[group]);
    const menu = typed(group, HTMLSelectElement);
    const options = indexes.map((index) => {
      const share = formatShare(amounts[index], this.app.whole.total);
      return new Option(`${fitted(groupLabel(data, group, index), 50)} · ${share}`, String(index));
    });
    const programs = group === 'process' ? this.programOptions() : [];
    fill(menu, new Option('All', String(NONE)), ...programs, ...options);
    menu.value =
      group === 'process' && state.program ? PROGRAM + state.program : String(state[group]);
    menu.classList.toggle('active', menu.selectedIndex > 0);
  }

  fillMenus() {
    const { data, state } = this.app;
    const key = [filterKey(state), state.metric].join();
    if (key === this.filledFor) return;
    this.filledFor = key;
    this.fillMenu('host', () => true);
    this.fillMenu('process', (i) => streamPasses(data, state, data.processes[i].stream));
    this.fillMenu('thread', (i) => threadPasses(data, { ...state, thread: NONE }, i));
    this.fillMenu('module', () => true);
    this.fillMenu('call', () => true);
    const tasks = typed('task', HTMLSelectElement);
    fill(tasks, new Option('All', String(NONE)));
    data.taskNames.forEach((name, i) => tasks.add(new Option(fitted(name, 50), String(i))));
    tasks.value = String(state.task);
    tasks.classList.toggle('active', state.task !== NONE);
  }

  paint() {
    const { data, state, selection, search } = this.app;
    const { metric, total } = this.app.selection;
    this.fillMenus();
    this.metric.selectedIndex = state.metric;
    if (this.search.value !== state.search) this.search.value = state.search;
    this.search.ariaInvalid = String(search?.isValid === false);
    if (this.ranks.value !== state.ranks) this.ranks.value = state.ranks;
    this.ranks.ariaInvalid = String(!parseRanks(state.ranks));
    this.ranks.classList.toggle('active', state.ranks !== '');
    this.ends.forEach((input, i) => {
      input.placeholder = ([data.begin, data.end][i] / 1e6).toFixed(3);
      input.value = selection.hasRange ? String([state.begin, state.end][i] / 1e6) : '';
      input.classList.toggle('active', selection.hasRange);
    });
    for (const box of document.querySelectorAll('input.by-process')) {
      if (box instanceof HTMLInputElement) box.checked = state.byProcess;
    }
    typed('clear', HTMLButtonElement).disabled = !this.app.isNarrowed() && !search;
    fill(
      part('total'),
      make('b', '', formatAmount(metric, total)),
      make(
        'span',
        'faint',
        this.app.isNarrowed() ? ` ${formatShare(total, this.app.whole.total)} of all` : ' in all',
      ),
    );
    fill(
      part('found'),
      search &&
        (search.isValid
          ? `${amountWithShare(selection, search.total(selection))} found`
          : 'not a regular expression'),
    );
    part('empty').hidden = total > 0 || ['summary', 'timeline', 'tasks'].includes(state.view);
  }
}
