// What the bottom-up and top-down tables share: rows that fold, and that stay as the reader left
// them when the filters change.

import { showDetails } from './details.js';
import { fill, make, part, swatch } from './dom.js';
import { amountCell, Grid } from './grid.js';

/** @import { App } from './app.js' */
/** @import { Column } from './grid.js' */
/** @import { TreeNode } from './tree.js' */

/**
 * @typedef {object} Entry
 * @property {string} name
 * @property {number} index among the frames, or among its group's kind
 * @property {number} frame 0 if it is no function
 * @property {number} self
 * @property {number} total
 * @property {() => Entry[]} children
 * @property {boolean} [unfolds] if that is known without growing its children
 * @property {boolean} [startsOpen]
 */

/** @typedef {Entry & {id: number, depth: number, isOpen: boolean}} TreeRow */

const TABLE_ROW = 26;
const INDENT = 14;
// Past this depth the indentation starts again, so that the names stay in sight.
const INDENT_LEVELS = 32;

/** @param {App} app @param {TreeNode} node */
export function entryOf({ data }, { frame, self, total }) {
  return { name: data.frames[frame].name, index: frame, frame, self, total };
}

export class TreeTable {
  /** @param {App} app @param {string} id @param {(entry: Entry) => void} opened */
  constructor(app, id, opened) {
    this.app = app;
    this.details = part(`${id}-details`);
    /** By the parent's id, then by index. @type {Map<number | undefined, Map<number, number>>} */
    this.ids = new Map();
    this.idCount = 0;
    /** What the reader has opened or closed. @type {Map<number, boolean>} */
    this.folds = new Map();
    /** @type {Grid<TreeRow>} */
    this.grid = new Grid(part(`${id}-grid`), TABLE_ROW, {
      opened: (row) => opened(row),
      moved: () => this.showCursor(),
      folded: (row, open) => this.fold(row, open),
      sorted: () => app.redraw(),
      decorated: (row, element) => {
        element.ariaLevel = String(row.depth + 1);
        if (row.unfolds ?? row.children().length) element.ariaExpanded = String(row.isOpen);
      },
    });
    this.grid.sorting.column = 1;
  }

  /** @param {string} title @returns {Column<TreeRow>} */
  nameColumn(title) {
    const { app } = this;
    /** @param {TreeRow} row */
    const cell = ({ name, frame, depth }) => {
      const twisty = make('span', 'twisty');
      const label = make(app.search?.frames[frame] ? 'mark' : 'span', 'name', name);
      const wrapped = depth - (depth % INDENT_LEVELS);
      twisty.style.marginLeft = `${(depth - wrapped) * INDENT}px`;
      label.title = app.data.frames[frame].full ?? name;
      return [
        twisty,
        frame ? swatch(app.data.frames[frame].colour) : null,
        label,
        wrapped ? make('span', 'faint depth', `depth ${depth}`) : null,
      ];
    };
    return { title, width: 'minmax(240px, 1fr)', style: 'tree', cell, key: (row) => row.name };
  }

  /** @param {string} title @param {'self' | 'total'} field @returns {Column<TreeRow>} */
  costColumn(title, field) {
    const { selection } = this.app;
    return {
      title,
      width: '236px',
      style: 'cost',
      cell: (row) => amountCell(selection, row[field], selection.total),
      key: (row) => row[field],
    };
  }

  /** @returns {Column<TreeRow>[]} */
  originColumns() {
    const { frames, modules } = this.app.data;
    /** @type {(title: string, text: (row: TreeRow) => string) => Column<TreeRow>} */
    const column = (title, text) => ({
      title,
      width: 'minmax(90px, 0.25fr)',
      style: 'faint',
      cell: (r) => [text(r)],
      key: text,
    });
    return [
      column('Module', ({ frame }) =>
        frame && frames[frame].kind !== 'process' ? modules[frames[frame].module] : '',
      ),
      column('Source File', ({ frame }) => frames[frame].file ?? ''),
    ];
  }

  /** @param {TreeRow} row @param {boolean} [open] */
  fold(row, open = !row.isOpen) {
    const { grid } = this;
    if (open !== row.isOpen && row.children().length) {
      this.folds.set(row.id, open);
      this.app.redraw();
    } else if (open) {
      grid.moveTo(grid.cursor + 1);
    } else if (row.depth) {
      grid.moveTo(grid.rows.findLastIndex(({ depth }, i) => i < grid.cursor && depth < row.depth));
    }
  }

  /** @param {Entry[]} entries @param {TreeRow} [parent] @returns {TreeRow[]} last first */
  rowsOf(entries, parent) {
    const depth = parent ? parent.depth + 1 : 0;
    const known = this.ids.get(parent?.id) ?? new Map();
    this.ids.set(parent?.id, known);
    return this.grid
      .sorted(
        entries.map((entry) => {
          const id = known.get(entry.index) ?? this.idCount++;
          const isOpen = this.folds.get(id) ?? entry.startsOpen ?? false;
          known.set(entry.index, id);
          return Object.assign(entry, { id, depth, isOpen });
        }),
      )
      .reverse();
  }

  /** @param {Column<TreeRow>[]} columns @param {Entry[]} entries */
  show(columns, entries) {
    const rows = [];
    if (this.grid.sorting.column >= columns.length) {
      this.grid.sorting = { column: 1, descending: true };
    }
    this.grid.setColumns(columns);
    // No recursion: a stack can be a hundred thousand frames deep.
    const pending = this.rowsOf(entries);
    for (let row = pending.pop(); row; row = pending.pop()) {
      rows.push(row);
      if (row.isOpen) for (const child of this.rowsOf(row.children(), row)) pending.push(child);
    }
    this.grid.setRows(rows);
    this.showCursor();
  }

  showCursor() {
    const { frameSelf, frameTotal } = this.app.selection;
    const frame = this.grid.rows[this.grid.cursor]?.frame;
    if (frame) {
      showDetails(this.app, this.details, frame, {
        self: frameSelf[frame],
        total: frameTotal[frame],
      });
    } else {
      fill(this.details);
    }
  }
}
