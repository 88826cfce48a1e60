// What follows from the call tree alone, whatever is selected.

import { NONE } from './state.js';

/** @import { Data } from './data.js' */

/**
 * Chains the indexes that have the same key, in rising order. Index 0 ends a chain.
 * @param {Uint32Array} keys @param {number} keyCount
 */
function chain(keys, keyCount) {
  const first = new Uint32Array(keyCount);
  const next = new Uint32Array(keys.length);
  for (let i = keys.length - 1; i > 0; i--) {
    next[i] = first[keys[i]];
    first[keys[i]] = i;
  }
  return { first, next };
}

export class Shape {
  /** @param {Data} data */
  constructor({ paths, sites, frames, tasks }) {
    this.sites = sites;
    this.tasks = tasks;
    this.frames = frames;
    this.children = chain(paths.parent, paths.parent.length);
    this.ofFrame = chain(paths.frame, frames.length);
    this.siteFrame = sites.path.map((path) => paths.frame[path]);
    /** Whether no caller is the same function, so that recursion counts once in a total. */
    this.outermost = new Uint8Array(paths.parent.length);
    /** @type {Map<string, Uint8Array>} */
    this.passing = new Map();
    this.markOutermost(paths);
  }

  /** @param {Data['paths']} paths */
  markOutermost({ parent, frame }) {
    const { outermost } = this;
    const { first: firstChild, next: nextSibling } = this.children;
    const open = new Uint32Array(this.frames.length);
    for (let path = firstChild[0]; path;) {
      outermost[path] = open[frame[path]]++ ? 0 : 1;
      let next = firstChild[path];
      for (; path && !next; path = parent[path]) {
        open[frame[path]]--;
        next = nextSibling[path];
      }
      path = next;
    }
  }

  /**
   * A module's filter looks at the innermost frame. Time that was counted and not sampled belongs
   * to no moment.
   * @param {{module: number, call: number, task: number}} filters @param {boolean} timed
   */
  passingSites({ module, call, task }, timed) {
    const { frames, sites, tasks, siteFrame } = this;
    const key = [module, call, task, timed].join();
    const known = this.passing.get(key);
    if (known) return known;
    const byFrame = Uint8Array.from(frames, (frame) =>
      Number(
        (module === NONE || frame.module === module) && !(timed && frame.kind === 'unsampled'),
      ),
    );
    const bySite = new Uint8Array(siteFrame.length);
    for (let site = 0; site < bySite.length; site++) bySite[site] = byFrame[siteFrame[site]];
    for (let site = 0; (call !== NONE || task !== NONE) && site < bySite.length; site++) {
      if (call !== NONE && sites.call[site] !== call) bySite[site] = 0;
      if (task !== NONE && !(sites.task[site] && tasks[sites.task[site]].name === task))
        bySite[site] = 0;
    }
    this.passing.set(key, bySite);
    return bySite;
  }
}
