// Own time by function, module, thread and so on. A function unfolds into its callers.

import { typed } from './dom.js';
import { groupFilter, groupLabel, ranked } from './selection.js';
import { ownRoot } from './tree.js';
import { entryOf, TreeTable } from './tree_table.js';

/** @import { App } from './app.js' */
/** @import { TreeNode } from './tree.js' */
/** @import { Entry } from './tree_table.js' */

export class BottomUpView {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.table = new TreeTable(app, 'bottom-up', (entry) => this.open(entry));
    this.groups = typed('group', HTMLSelectElement);
    this.groups.addEventListener('change', () => app.update({ group: this.groups.value }));
    const { objects, ranks, calls } = app.data;
    for (const [group, list] of Object.entries({ object: objects, rank: ranks, call: calls })) {
      if (list.length < 2) this.groups.querySelector(`[value=${group}]`)?.remove();
    }
  }

  /** A row that is no function becomes a filter. @param {Entry} entry */
  open({ frame, index }) {
    const { app } = this;
    if (frame) app.open(frame);
    else if (app.state.group !== 'object')
      app.update({ ...groupFilter(app.data, app.state.group, index), group: 'function' });
  }

  /** @param {TreeNode} node @returns {Entry[]} */
  callers(node) {
    return node.children().map((caller) => ({
      ...entryOf(this.app, caller),
      self: caller.total,
      total: 0,
      children: () => this.callers(caller),
    }));
  }

  /** @returns {Entry[]} */
  functions() {
    const { data, selection, search } = this.app;
    const { byProcess } = this.app.state;
    const growth = { selection, inverted: true, byProcess };
    return ranked(selection.frameTotal)
      .filter((frame) => data.frames[frame].kind !== 'process' && (!search || search.frames[frame]))
      .map((frame) => ({
        name: data.frames[frame].name,
        index: frame,
        frame,
        self: selection.frameSelf[frame],
        total: selection.frameTotal[frame],
        unfolds: selection.frameSelf[frame] > 0,
        children: () => this.callers(ownRoot(growth, frame)),
      }));
  }

  /** @param {string} group @returns {Entry[]} */
  members(group) {
    const { data, selection, search } = this.app;
    const amounts = selection.grouped(group);
    return ranked(amounts)
      .map((index) => ({
        name: groupLabel(data, group, index),
        index,
        frame: 0,
        self: amounts[index],
        total: 0,
        children: () => [],
      }))
      .filter(({ name }) => !search || search.matches(name));
  }

  paint() {
    const { table } = this;
    const { group } = this.app.state;
    const { metric } = this.app.selection;
    this.groups.value = group;
    const name = table.nameColumn(this.groups.selectedOptions[0]?.text ?? '');
    if (group === 'function') {
      table.show(
        [
          name,
          table.costColumn(`${metric.title}: Self`, 'self'),
          table.costColumn('Total', 'total'),
          ...table.originColumns(),
        ],
        this.functions(),
      );
    } else {
      table.show([name, table.costColumn(metric.title, 'self')], this.members(group));
    }
  }
}
