// The source and the instructions of the hot functions, side by side.

import { showDetails } from './details.js';
import { fill, make, part, swatch } from './dom.js';
import { formatShare } from './format.js';
import { amountCell, Grid } from './grid.js';
import { sumBy } from './selection.js';

/** @import { App } from './app.js' */
/** @import { Listing, ListingRow } from './data.js' */

const CODE_ROW = 21;
const LIST_ROW = 26;

/** One of the two listings. A line that is chosen in either is tinted in both. */
class CodePane {
  /** @param {SourceView} view @param {'source' | 'assembly'} kind @param {Uint32Array} keys */
  constructor(view, kind, keys) {
    this.view = view;
    this.kind = kind;
    this.keys = keys;
    this.keyCount = keys.reduce((most, key) => Math.max(most, key), 0) + 1;
    this.amounts = new Float64Array(0);
    /** @type {Grid<ListingRow>} */
    this.grid = new Grid(part(`${kind}-grid`), CODE_ROW, {
      moved: (row) => view.chooseLine(row.line, this),
      decorated: (row, element) => {
        element.classList.toggle('related', row.line !== '' && row.line === view.line);
      },
    });
  }

  /** @param {ListingRow} row */
  amountOf({ key }) {
    return key ? this.amounts[key] : 0;
  }

  /** @param {Listing} listing */
  show(listing) {
    const { selection } = this.view.app;
    const rows = listing[this.kind];
    const isSource = this.kind === 'source';
    const widest = rows.reduce((most, row) => Math.max(most, row.text.length), 20);
    const places = new Set(rows.map((row) => row.place));
    const placeWidth = rows.reduce((most, row) => Math.max(most, row.place.length), 7) + 3;
    this.amounts = sumBy(selection.bySite, this.keyCount, (site) => this.keys[site]);
    this.grid.element.hidden = !rows.length;
    /** @type {(title: string, width: string, style: string, field: 'place' | 'line' | 'text') =>
     *   import('./grid.js').Column<ListingRow>} */
    const column = (title, width, style, field) => ({
      title,
      width,
      style,
      cell: (row) => [row[field]],
    });
    this.grid.setColumns([
      {
        title: selection.metric.title,
        width: '180px',
        style: 'cost',
        cell: (row) =>
          amountCell(selection, this.amountOf(row), selection.frameSelf[listing.frame]),
      },
      ...(isSource && places.size < 2
        ? []
        : [column(isSource ? 'File' : 'Address', `${placeWidth}ch`, 'faint', 'place')]),
      ...(rows.some((row) => row.line) ? [column('Line', '7ch', 'faint numeral', 'line')] : []),
      column(isSource ? 'Source' : 'Assembly', `minmax(${widest + 3}ch, 1fr)`, 'code', 'text'),
    ]);
    this.grid.setRows(rows);
  }

  /** Goes to the hottest of the rows that pass. @param {(row: ListingRow) => boolean} passes */
  centreOnHottest(passes) {
    const { rows } = this.grid;
    let hottest = -1;
    rows.forEach((row, i) => {
      if (passes(row) && (hottest < 0 || this.amountOf(row) > this.amountOf(rows[hottest]))) {
        hottest = i;
      }
    });
    if (hottest >= 0) this.grid.centreOn(hottest);
    else this.grid.draw();
  }
}

export class SourceView {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.line = '';
    /** @type {Listing | undefined} */
    this.shown = undefined;
    this.panes = [
      new CodePane(this, 'source', app.data.sites.line),
      new CodePane(this, 'assembly', app.data.sites.instruction),
    ];
    part('source-absent').hidden = app.data.hasSource;
    /** @type {Grid<Listing>} */
    this.list = new Grid(part('listed-grid'), LIST_ROW, {
      moved: ({ frame }) => app.update({ listed: frame }),
    });
  }

  /** @param {string} line @param {CodePane} chosenIn */
  chooseLine(line, chosenIn) {
    this.line = line;
    this.panes.find((pane) => pane !== chosenIn)?.centreOnHottest((row) => row.line === line);
  }

  showList() {
    const { search, state } = this.app;
    const { frames, listings } = this.app.data;
    const { frameSelf, total } = this.app.selection;
    const rows = listings
      .filter(
        ({ frame }) =>
          frame === state.listed || (frameSelf[frame] && (!search || search.frames[frame])),
      )
      .sort((a, b) => frameSelf[b.frame] - frameSelf[a.frame]);
    this.list.setColumns([
      {
        title: 'Function',
        width: 'minmax(0, 1fr)',
        style: 'tree',
        cell: ({ frame }) => [
          swatch(frames[frame].colour),
          make('span', 'name', frames[frame].name),
        ],
      },
      {
        title: 'Self',
        width: '66px',
        style: 'numeral',
        cell: ({ frame }) => [formatShare(frameSelf[frame], total)],
      },
    ]);
    this.list.cursor = Math.max(
      0,
      rows.findIndex(({ frame }) => frame === state.listed),
    );
    this.list.setRows(rows);
    return rows.at(this.list.cursor);
  }

  paint() {
    const { app } = this;
    const listing = this.showList() ?? {
      frame: 0,
      notes: [
        'The page has code only for the hottest functions, and the filters or search leave none.',
      ],
      source: [],
      assembly: [],
    };
    const { frame, notes } = listing;
    const { frameSelf, frameTotal } = app.selection;
    fill(part('source-notes'), ...notes.map((note) => make('p', '', note)));
    if (frame) {
      showDetails(app, part('source-details'), frame, {
        self: frameSelf[frame],
        total: frameTotal[frame],
      });
    } else {
      fill(part('source-details'));
    }
    for (const pane of this.panes) pane.show(listing);
    if (listing === this.shown) return;
    this.shown = listing;
    this.line = '';
    for (const pane of this.panes) pane.centreOnHottest(() => true);
  }
}
