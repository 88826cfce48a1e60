// A table of any length: only the rows in sight are elements.

import { button, clamp, dispatchKey, fill, make, shareBar } from './dom.js';
import { formatAmount, formatShare } from './format.js';

/** @import { Metric } from './data.js' */
/** @import { Content } from './dom.js' */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} width a track of a CSS grid
 * @property {string} [style] the class of its cells
 * @property {(row: Row) => Content[]} cell
 * @property {(row: Row) => number | string} [key] if it can be sorted by
 */

/**
 * @template Row
 * @typedef {object} GridHooks
 * @property {(row: Row) => void} [moved] the cursor has come to a row
 * @property {(row: Row) => void} [opened] by Enter or a double click
 * @property {(row: Row, open?: boolean) => void} [folded] without `open`, it toggles
 * @property {(row: Row, element: HTMLElement) => void} [decorated]
 * @property {() => void} [sorted]
 */

/** @param {{metric: Metric}} selection @param {number} amount @param {number} whole */
export function amountCell({ metric }, amount, whole) {
  return amount
    ? [
        make('span', 'amount', formatAmount(metric, amount)),
        make('span', 'share', formatShare(amount, whole)),
        shareBar(amount / whole),
      ]
    : [];
}

/** @template Row */
export class Grid {
  /** @param {HTMLElement} element @param {number} rowHeight @param {GridHooks<Row>} hooks */
  constructor(element, rowHeight, hooks) {
    this.element = element;
    this.rowHeight = rowHeight;
    this.hooks = hooks;
    this.head = make('div', 'row head');
    this.body = make('div', 'rows');
    /** @type {Column<Row>[]} */
    this.columns = [];
    /** @type {Row[]} */
    this.rows = [];
    this.cursor = 0;
    this.sorting = { column: 0, descending: true };
    this.head.role = 'row';
    this.body.role = 'rowgroup';
    element.style.setProperty('--row', `${rowHeight}px`);
    fill(element, this.head, this.body);
    element.addEventListener('scroll', () => this.draw());
    element.addEventListener('keydown', (event) => event.target === element && this.onKey(event));
    this.body.addEventListener('mousedown', (event) => this.onPress(event));
  }

  /** @param {Column<Row>[]} columns */
  setColumns(columns) {
    const hadFocus = this.head.contains(document.activeElement);
    this.columns = columns;
    this.element.style.setProperty('--columns', columns.map((column) => column.width).join(' '));
    fill(
      this.head,
      ...columns.map(({ title, style, key }, i) => {
        const cell = make('div', style ?? '', key ? button(title, () => this.sortBy(i)) : title);
        cell.role = 'columnheader';
        if (key && i === this.sorting.column) {
          cell.ariaSort = this.sorting.descending ? 'descending' : 'ascending';
        }
        return cell;
      }),
    );
    if (hadFocus) this.head.children[this.sorting.column].querySelector('button')?.focus();
  }

  /** Amounts begin with the largest, and names with the first. @param {number} column */
  sortBy(column) {
    const isAgain = column === this.sorting.column;
    const descending = isAgain
      ? !this.sorting.descending
      : ['cost', 'numeral'].includes(this.columns[column].style ?? '');
    this.sorting = { column, descending };
    this.cursor = 0;
    this.element.scrollTop = 0;
    this.hooks.sorted?.();
  }

  /** @param {Row[]} rows */
  sorted(rows) {
    const key = this.columns[this.sorting.column]?.key ?? (() => 0);
    const sign = this.sorting.descending ? -1 : 1;
    return rows
      .map((row) => ({ row, key: key(row) }))
      .sort((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key)))
      .map(({ row }) => row);
  }

  /** @param {Row[]} rows */
  setRows(rows) {
    this.rows = rows;
    this.cursor = clamp(this.cursor, 0, rows.length - 1);
    this.body.style.height = `${rows.length * this.rowHeight}px`;
    this.element.ariaRowCount = String(rows.length + 1);
    this.draw();
  }

  rowsInSight() {
    return Math.floor((this.element.clientHeight - this.head.offsetHeight) / this.rowHeight);
  }

  /** @param {number} index */
  centreOn(index) {
    this.cursor = index;
    this.element.scrollTop = (index - Math.floor(this.rowsInSight() / 2)) * this.rowHeight;
    this.draw();
  }

  /** @param {number} index */
  moveTo(index) {
    const { element, rowHeight } = this;
    if (!this.rows.length) return;
    this.cursor = clamp(index, 0, this.rows.length - 1);
    element.scrollTop = clamp(
      element.scrollTop,
      (this.cursor + 1 - this.rowsInSight()) * rowHeight,
      this.cursor * rowHeight,
    );
    this.hooks.moved?.(this.rows[this.cursor]);
    this.draw();
  }

  /** @param {MouseEvent} event */
  onPress(event) {
    const top = this.body.getBoundingClientRect().top;
    const index = Math.floor((event.clientY - top) / this.rowHeight);
    const isOnTwisty = event.target instanceof Element && event.target.matches('.twisty');
    if (event.button || !(index in this.rows)) return;
    this.element.focus();
    this.moveTo(index);
    if (isOnTwisty) this.hooks.folded?.(this.rows[index]);
    else if (event.detail === 2) this.hooks.opened?.(this.rows[index]);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { cursor } = this;
    const { folded, opened } = this.hooks;
    if (!this.rows.length) return;
    const row = this.rows[cursor];
    dispatchKey(event, {
      ArrowUp: () => this.moveTo(cursor - 1),
      ArrowDown: () => this.moveTo(cursor + 1),
      PageUp: () => this.moveTo(cursor - this.rowsInSight()),
      PageDown: () => this.moveTo(cursor + this.rowsInSight()),
      Home: () => this.moveTo(0),
      End: () => this.moveTo(Infinity),
      ArrowLeft: folded && (() => folded(row, false)),
      ArrowRight: folded && (() => folded(row, true)),
      Enter: opened && (() => opened(row)),
    });
  }

  /** @param {number} index */
  rowElement(index) {
    const row = this.rows[index];
    const element = make(
      'div',
      'row',
      ...this.columns.map(({ style, cell }) => {
        const box = make('div', style ?? '', ...cell(row));
        box.role = 'gridcell';
        return box;
      }),
    );
    element.role = 'row';
    element.id = `${this.element.id}-${index}`;
    element.ariaRowIndex = String(index + 2);
    element.ariaSelected = String(index === this.cursor);
    element.style.top = `${index * this.rowHeight}px`;
    this.hooks.decorated?.(row, element);
    return element;
  }

  draw() {
    const first = Math.max(0, Math.floor(this.element.scrollTop / this.rowHeight) - 4);
    const count = clamp(this.rows.length - first, 0, this.rowsInSight() + 10);
    fill(this.body, ...Array.from({ length: count }, (_, i) => this.rowElement(first + i)));
    this.element.setAttribute('aria-activedescendant', `${this.element.id}-${this.cursor}`);
  }
}
