// Trees of callees and of callers. Only what is looked at is ever grown.

import { NONE } from './state.js';

/** @import { Selection } from './selection.js' */

/** @typedef {{selection: Selection, inverted: boolean, byProcess: boolean}} Growth */

export class TreeNode {
  /** @param {Growth} growth @param {TreeNode | null} parent @param {number} frame */
  constructor(growth, parent, frame) {
    this.growth = growth;
    this.parent = parent;
    this.frame = frame;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.total = 0;
    /** Among callers, only the innermost frame has any. */
    this.self = 0;
    /** The paths that it merges. @type {number[]} */
    this.paths = [];
    /** Among callers, how much came through each of those. @type {number[]} */
    this.amounts = [];
    /** @type {TreeNode[] | null} */
    this.grown = null;
  }

  /** @param {number} path @param {number} amount */
  add(path, amount) {
    const { selection, inverted } = this.growth;
    this.paths.push(path);
    this.total += amount;
    if (inverted) this.amounts.push(amount);
    if (!inverted || !this.parent?.frame) this.self += selection.pathSelf[path];
  }

  /** @param {(path: number, amount: number) => void} visit */
  eachBeyond(visit) {
    const { selection, inverted, byProcess } = this.growth;
    const { shape, pathSelf, pathTotal } = selection;
    const { parent } = selection.data.paths;
    if (inverted && !this.frame) {
      pathSelf.forEach((amount, path) => amount && visit(path, amount));
      return;
    }
    this.paths.forEach((path, i) => {
      if (inverted) {
        const caller = parent[path];
        if (byProcess ? caller : parent[caller]) visit(caller, this.amounts[i]);
        return;
      }
      for (let child = shape.children.first[path]; child; child = shape.children.next[child]) {
        if (pathTotal[child]) visit(child, pathTotal[child]);
      }
    });
  }

  /** Hottest first. @returns {TreeNode[]} */
  children() {
    if (this.grown) return this.grown;
    const { frame } = this.growth.selection.data.paths;
    /** @type {Map<number, TreeNode>} */
    const nodes = new Map();
    this.eachBeyond((path, amount) => {
      let node = nodes.get(frame[path]);
      if (!node) nodes.set(frame[path], (node = new TreeNode(this.growth, this, frame[path])));
      node.add(path, amount);
    });
    this.grown = [...nodes.values()].sort((a, b) => b.total - a.total);
    return this.grown;
  }

  /** From below the root down to here. */
  frames() {
    const frames = [];
    for (let node = /** @type {TreeNode} */ (this); node.parent; node = node.parent) {
      frames.push(node.frame);
    }
    return frames.reverse();
  }

  /** Where the frames lead, or the last node on the way there. @param {number[]} frames */
  follow(frames) {
    let node = /** @type {TreeNode} */ (this);
    for (const frame of frames) {
      const child = node.children().find((candidate) => candidate.frame === frame);
      if (!child) break;
      node = child;
    }
    return node;
  }
}

/**
 * @param {Growth} growth
 * @param {number} focus a frame whose calls, wherever they are, become the root; or NONE
 */
export function treeRoot(growth, focus = NONE) {
  const { shape, pathTotal } = growth.selection;
  const root = new TreeNode(growth, null, Math.max(focus, 0));
  if (root.frame) {
    for (let path = shape.ofFrame.first[focus]; path; path = shape.ofFrame.next[path]) {
      if (shape.outermost[path] && pathTotal[path]) root.add(path, pathTotal[path]);
    }
  } else if (growth.byProcess) {
    root.add(0, pathTotal[0]);
  } else {
    for (let path = shape.children.first[0]; path; path = shape.children.next[path]) {
      root.add(path, pathTotal[path]);
    }
  }
  return root;
}

/** Leads to the callers of a frame's own samples. @param {Growth} growth @param {number} frame */
export function ownRoot(growth, frame) {
  const { shape, pathSelf } = growth.selection;
  const root = new TreeNode(growth, null, frame);
  for (let path = shape.ofFrame.first[frame]; path; path = shape.ofFrame.next[path]) {
    if (pathSelf[path]) root.add(path, pathSelf[path]);
  }
  return root;
}
