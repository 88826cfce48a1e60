// The computing tasks by name, summed by the rules of host/profile/task_totals.c.

import { make, part, swatch } from './dom.js';
import { formatAmount, formatBytes, formatCount, formatDuration, formatReal } from './format.js';
import { amountCell, Grid } from './grid.js';
import { groupFilter, threadPasses, visitSamples } from './selection.js';
import { NONE } from './state.js';

/** @import { App } from './app.js' */
/** @import { Column } from './grid.js' */

const TASK_ROW = 26;

class TaskTotal {
  /** @param {number} index among the names of tasks */
  constructor(index) {
    this.index = index;
    this.time = 0;
    this.count = 0;
    this.untimed = 0;
    this.wholeTime = 0;
    this.bytes = 0;
    this.movedBytes = 0;
    this.movingTime = 0;
    /** Its variants, among `data.tasks`. @type {Set<number>} */
    this.variants = new Set();
  }
}

/** @param {App} app */
function totalsOf({ data, shape, state, selection }) {
  const metric = data.metrics[data.deviceMetric];
  const totals = data.taskNames.map((_, index) => new TaskTotal(index));
  const passing = shape.passingSites({ ...state, task: NONE }, false);
  for (let thread = 0; thread < data.threads.length; thread++) {
    if (!threadPasses(data, state, thread)) continue;
    visitSamples(metric, thread, selection.hasRange ? state : null, (site, amount, whole) => {
      if (!passing[site]) return;
      const { name, bytes, isTimed } = data.tasks[data.sites.task[site]];
      const total = totals[name];
      total.variants.add(data.sites.task[site]);
      total.time += amount;
      total.count++;
      total.untimed += Number(!isTimed);
      total.wholeTime += whole;
      total.bytes += bytes;
      total.movedBytes += isTimed ? bytes : 0;
      total.movingTime += bytes ? whole : 0;
    });
  }
  return totals.filter(({ count }) => count);
}

export class TasksView {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    /** @type {Grid<TaskTotal>} */
    this.grid = new Grid(part('tasks-grid'), TASK_ROW, {
      opened: ({ index }) => app.update({ ...groupFilter(app.data, 'task', index), view: 'flame' }),
      sorted: () => app.redraw(),
    });
    this.grid.sorting.column = 1;
  }

  /** @param {number} all the time of all rows @returns {Column<TaskTotal>[]} */
  columns(all) {
    const { data, taskColours } = this.app;
    const metric = data.metrics[data.deviceMetric];
    /**
     * @param {string} title @param {(row: TaskTotal) => number} key
     * @param {(value: number) => string} text @returns {Column<TaskTotal>}
     */
    const figure = (title, key, text) => ({
      title,
      width: '96px',
      style: 'numeral',
      cell: (row) => [key(row) ? text(key(row)) : ''],
      key: (row) => key(row) || 0,
    });
    /** @type {(title: string, of: (variant: number) => string) => Column<TaskTotal>} */
    const trait = (title, of) => {
      /** @param {TaskTotal} row */
      const key = ({ variants }) => {
        const [first, other] = new Set([...variants].map(of));
        return other === undefined ? first : 'various';
      };
      return { title, width: 'minmax(100px, 0.4fr)', style: 'faint', cell: (r) => [key(r)], key };
    };
    return [
      {
        title: 'Computing Task',
        width: 'minmax(180px, 1fr)',
        style: 'tree',
        cell: ({ index }) => [
          swatch(taskColours[index]),
          make('span', 'name', data.taskNames[index]),
        ],
        key: ({ index }) => data.taskNames[index],
      },
      {
        title: 'Total Time',
        width: '236px',
        style: 'cost',
        cell: ({ time }) => amountCell({ metric }, time, all),
        key: ({ time }) => time,
      },
      figure('Count', ({ count }) => count, formatCount),
      ...(data.tasks.slice(1).every(({ isTimed }) => isTimed)
        ? []
        : [figure('Untimed', ({ untimed }) => untimed, formatCount)]),
      figure('Average', (row) => row.wholeTime / (row.count - row.untimed), formatDuration),
      figure('Bytes', ({ bytes }) => bytes, formatBytes),
      figure('GB/s', (row) => row.movingTime && row.movedBytes / row.movingTime, formatReal),
      trait('Kind', (variant) => data.tasks[variant].kind),
      trait('Work Size', (variant) => data.tasks[variant].sizes),
      trait('Device', (variant) => data.queues[data.tasks[variant].queue].device),
    ];
  }

  paint() {
    const { grid } = this;
    const { data, search } = this.app;
    const totals = totalsOf(this.app);
    const all = totals.reduce((sum, { time }) => sum + time, 0);
    const count = totals.reduce((sum, total) => sum + total.count, 0);
    const time = formatAmount(data.metrics[data.deviceMetric], all);
    part('tasks-total').textContent = `${formatCount(count)} tasks, ${time}`;
    grid.setColumns(this.columns(all));
    grid.setRows(
      grid.sorted(totals.filter(({ index }) => !search || search.matches(data.taskNames[index]))),
    );
  }
}
