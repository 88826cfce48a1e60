// The call tree as a table. It starts open along its hot paths, or down to what a search finds.

import { treeRoot } from './tree.js';
import { entryOf, TreeTable } from './tree_table.js';

/** @import { App } from './app.js' */
/** @import { TreeNode } from './tree.js' */
/** @import { Entry } from './tree_table.js' */

const OPEN_FROM_SHARE = 0.1;
// A short search finds nearly everything, so only the ways to its weightier matches are opened.
const OPEN_FROM_SHARE_OF_FOUND = 0.005;

export class TopDownView {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.table = new TreeTable(app, 'top-down', (entry) => app.open(entry.frame));
    this.opensFrom = 0;
  }

  /** @param {TreeNode} node @returns {Entry} */
  entry(node) {
    const { search } = this.app;
    /** @param {TreeNode} child */
    const isShown = (child) =>
      !search || child.paths.some((path) => search.leading[path] || search.within[path]);
    const isFound = search && node.paths.every((path) => search.within[path]);
    return {
      ...entryOf(this.app, node),
      startsOpen: !node.parent || (node.total >= this.opensFrom && !isFound),
      children: () =>
        node
          .children()
          .filter(isShown)
          .map((child) => this.entry(child)),
    };
  }

  paint() {
    const { table } = this;
    const { selection, search } = this.app;
    const { byProcess } = this.app.state;
    this.opensFrom = search
      ? search.total(selection) * OPEN_FROM_SHARE_OF_FOUND
      : selection.total * OPEN_FROM_SHARE;
    table.show(
      [
        table.nameColumn('Function Stack'),
        table.costColumn(`${selection.metric.title}: Total`, 'total'),
        table.costColumn('Self', 'self'),
        ...table.originColumns(),
      ],
      [this.entry(treeRoot({ selection, inverted: false, byProcess }))],
    );
  }
}
