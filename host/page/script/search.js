// Which functions a search finds.

/** @import { Data } from './data.js' */
/** @import { Selection } from './selection.js' */

/**
 * Plain text is found in any case, anywhere in a name; /this/ is a regular expression.
 * @param {string} text
 * @returns {((name: string) => boolean) | null} null if the expression is wrong
 */
function matcherOf(text) {
  if (!/^\/.+\/$/.test(text)) {
    const wanted = text.toLowerCase();
    return (name) => name.toLowerCase().includes(wanted);
  }
  try {
    const pattern = new RegExp(text.slice(1, -1));
    return (name) => pattern.test(name);
  } catch {
    return null;
  }
}

export class Search {
  /** @param {Data} data @param {string} text */
  constructor({ frames, paths }, text) {
    const matcher = matcherOf(text);
    const count = paths.parent.length;
    this.text = text;
    this.isValid = matcher !== null;
    this.matches = matcher ?? (() => false);
    this.frames = Uint8Array.from(frames, (frame) => Number(this.matches(frame.name)));
    this.frames[0] = 0;
    /** Paths that are a match, or are called from one. */
    this.within = new Uint8Array(count);
    /** Paths that are a match, or call one. */
    this.leading = new Uint8Array(count);
    for (let path = 1; path < count; path++) {
      this.leading[path] = this.frames[paths.frame[path]];
      this.within[path] = this.leading[path] | this.within[paths.parent[path]];
    }
    for (let path = count - 1; path > 0; path--) {
      this.leading[paths.parent[path]] |= this.leading[path];
    }
  }

  /** Of the samples with a match anywhere in their stack. @param {Selection} selection */
  total({ pathSelf }) {
    let sum = 0;
    for (let path = 0; path < pathSelf.length; path++) sum += this.within[path] * pathSelf[path];
    return sum;
  }
}
