// Each function and MPI call over the ranks or the hosts: a table, and a bar for each member.

import { selectionKey } from './app.js';
import {
  canvasPen,
  fill,
  fitted,
  hideTooltip,
  make,
  part,
  showTooltip,
  swatch,
  themed,
  typed,
} from './dom.js';
import { formatAmount, formatCount } from './format.js';
import { amountCell, Grid } from './grid.js';
import { groupFilter, groupLabel } from './selection.js';
import { findSpreads } from './spread.js';
import { membersOf, placesText } from './streams.js';

/** @import { App } from './app.js' */
/** @import { Column } from './grid.js' */
/** @import { Spread } from './spread.js' */

/** @typedef {{name: string, spread: Spread, frame?: number, call?: number}} SpreadRow */

const SPREAD_ROW = 26;
const CHART_HEIGHT = 130;
const CHART_LABELS = 18;
const WIDEST_BAR = 90;

export class ImbalanceView {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.canvas = typed('imbalance-canvas', HTMLCanvasElement);
    this.over = typed('over', HTMLSelectElement);
    this.onlyMpi = typed('only-mpi', HTMLInputElement);
    /** @type {Grid<SpreadRow>} */
    this.grid = new Grid(part('imbalance-grid'), SPREAD_ROW, {
      opened: (row) => this.open(row),
      moved: () => this.drawChart(),
      sorted: () => app.redraw(),
    });
    this.grid.sorting.column = 1;
    /** @type {number[]} */
    this.places = [];
    /** @type {SpreadRow[]} */
    this.sums = [];
    /** @type {SpreadRow[]} */
    this.rows = [];
    this.foundFor = '';
    /** What the chart has at each pixel. @type {{member: number, amount: number}[]} */
    this.bars = [];
    this.over.options[0].disabled = app.data.ranks.length < 2;
    part('only-mpi-label').hidden = app.data.calls.length < 2;
    this.over.addEventListener('change', () => app.update({ over: this.over.value }));
    this.onlyMpi.addEventListener('change', () => app.update({ onlyMpi: this.onlyMpi.checked }));
    this.canvas.addEventListener('mouseleave', hideTooltip);
    this.canvas.addEventListener('mousemove', (event) => this.onHover(event));
    this.canvas.addEventListener('click', ({ offsetX }) => {
      const bar = this.bars[Math.floor(offsetX)];
      if (!bar) return;
      app.update({
        ...groupFilter(app.data, app.state.over, this.places[bar.member]),
        view: 'flame',
      });
    });
  }

  /** @param {SpreadRow} row */
  open({ frame, call }) {
    if (frame) this.app.open(frame);
    else if (call) this.app.update({ call, view: 'flame' });
  }

  /** @param {number} member */
  memberLabel(member) {
    return groupLabel(this.app.data, this.app.state.over, this.places[member]);
  }

  /** @param {MouseEvent} event */
  onHover(event) {
    const bar = this.bars[Math.floor(event.offsetX)];
    if (!bar) {
      hideTooltip();
      return;
    }
    showTooltip(
      event,
      make('b', 'name', this.memberLabel(bar.member)),
      formatAmount(this.app.selection.metric, bar.amount),
      make('span', 'faint', 'Click to see it alone'),
    );
  }

  find() {
    const { data, state } = this.app;
    const key = [selectionKey(state), state.over, state.onlyMpi].join();
    if (key === this.foundFor) return;
    this.foundFor = key;
    const members = membersOf(data, state, state.over);
    const { functions, calls, total, inMpi, outsideMpi, unsampled } = findSpreads(
      this.app,
      members,
    );
    /** @param {SpreadRow[]} rows */
    const filled = (rows) => rows.filter(({ spread }) => spread.sum && spread.settle());
    this.places = members.map(({ place }) => place);
    const hasParts = inMpi.sum || unsampled.sum;
    this.sums = filled([
      ...(hasParts && !state.onlyMpi ? [{ name: 'Total outside MPI', spread: outsideMpi }] : []),
      { name: 'Total in MPI', spread: inMpi },
      { name: 'Total not sampled', spread: unsampled },
      ...(state.onlyMpi ? [] : [{ name: 'Total', spread: total }]),
    ]);
    this.rows = filled([
      ...calls
        .map((spread, call) => ({ name: data.calls[call], spread, call }))
        .filter(({ call }) => call && call !== data.unsampledCall),
      ...(state.onlyMpi ? [] : functions).flatMap((spread, frame) => ({
        name: data.frames[frame].name,
        spread,
        frame,
      })),
    ]);
  }

  /** @returns {Column<SpreadRow>[]} */
  columns() {
    const { data, state, selection } = this.app;
    const kind = state.over === 'rank' ? 'Rank' : 'Host';
    /** @param {number[]} members */
    const listed = (members) =>
      placesText(
        data,
        state.over,
        members.map((member) => this.places[member]),
      );
    /** @type {(title: string, of: (spread: Spread) => number) => Column<SpreadRow>} */
    const amount = (title, of) => ({
      title,
      width: '116px',
      style: 'numeral',
      cell: ({ spread }) => [make('span', 'amount', formatAmount(selection.metric, of(spread)))],
      key: ({ spread }) => of(spread),
    });
    /**
     * @param {string} title @param {(spread: Spread) => number[]} of @param {string} width
     * @returns {Column<SpreadRow>}
     */
    const holders = (title, of, width) => ({
      title,
      width,
      cell: (row) => [listed(of(row.spread))],
    });
    const holderWidth = state.over === 'rank' ? '92px' : 'minmax(92px, 0.3fr)';
    return [
      {
        title: state.onlyMpi ? 'MPI Call' : 'Function',
        width: 'minmax(180px, 1fr)',
        style: 'tree',
        cell: ({ name, frame, call }) => [
          frame || call ? swatch(frame ? data.frames[frame].colour : 'var(--mpi)') : null,
          make(frame || call ? 'span' : 'b', 'name', name),
        ],
        key: ({ name }) => name,
      },
      amount('Imbalance', ({ max, mean }) => max - mean),
      amount('Min', ({ min }) => min),
      amount('Mean', ({ mean }) => mean),
      amount('Max', ({ max }) => max),
      holders(`Min ${kind}`, ({ lowest }) => [lowest], holderWidth),
      holders(`Max ${kind}`, ({ highest }) => [highest], holderWidth),
      holders('Outliers', (spread) => spread.outliers(), 'minmax(90px, 0.5fr)'),
      {
        title: `${selection.metric.title} of all`,
        width: '250px',
        style: 'cost',
        cell: ({ spread }) => amountCell(selection, spread.sum, selection.total),
        key: ({ spread }) => spread.sum,
      },
    ];
  }

  /** Where members share a pixel, it shows the one furthest from the mean. */
  drawChart() {
    const row = this.grid.rows[this.grid.cursor];
    const count = this.places.length;
    const width = Math.max(1, Math.min(part('imbalance-chart').clientWidth, count * WIDEST_BAR));
    const pen = canvasPen(this.canvas, width, CHART_HEIGHT);
    this.bars = [];
    fill(
      part('imbalance-title'),
      row ? make('b', 'name', row.name) : null,
      row
        ? make(
            'span',
            'faint',
            `${formatCount(count)} ${this.app.state.over}s; outliers are underlined`,
          )
        : null,
    );
    if (!row) return;
    const { mean, max } = row.spread;
    const outliers = new Set(row.spread.outliers());
    const [step, floor] = [width / count, CHART_HEIGHT - CHART_LABELS];
    const [plain, odd, faint] = ['bar', 'mark', 'faint'].map(themed);
    row.spread.values().forEach((amount, member) => {
      const left = Math.floor(member * step);
      for (let x = left; x < Math.max(left + 1, Math.floor((member + 1) * step)); x++) {
        if (this.bars[x] && Math.abs(this.bars[x].amount - mean) >= Math.abs(amount - mean))
          continue;
        this.bars[x] = { member, amount };
      }
    });
    this.bars.forEach(({ member, amount }, x) => {
      const height = Math.max(1, (floor * amount) / max);
      if (step >= 4 && this.bars[x + 1]?.member !== member) return;
      pen.fillStyle = outliers.has(member) ? odd : plain;
      pen.fillRect(x, floor - height, 1, height);
      if (outliers.has(member)) pen.fillRect(x - 1, floor + 1, 3, 3);
    });
    pen.fillStyle = faint;
    pen.fillRect(0, Math.round(floor - (floor * mean) / max), width, 1);
    const least = Math.max(1, WIDEST_BAR / step);
    const power = 10 ** Math.floor(Math.log10(least));
    const every = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    for (let member = 0; member * step + WIDEST_BAR <= width + 1; member += every) {
      pen.fillText(fitted(this.memberLabel(member), 12), member * step, floor + 11);
    }
  }

  paint() {
    const { grid } = this;
    const { state, search } = this.app;
    this.over.value = state.over;
    this.onlyMpi.checked = state.onlyMpi;
    this.find();
    grid.setColumns(this.columns());
    const found = this.rows.filter(({ name }) => !search || search.matches(name));
    grid.setRows([...this.sums, ...grid.sorted(found)]);
    this.drawChart();
  }
}
