// The hosts and ranks that samples came from, and which of them pass the filters.

import { NONE } from './state.js';

/** @import { Data } from './data.js' */
/** @import { State } from './state.js' */

/** The spans of a list like "0,8-15", or null if it is none. @param {string} text */
export function parseRanks(text) {
  const items = text.split(/[\s,]+/).filter(Boolean);
  const spans = items.flatMap((item) => {
    const [, low, high = low] = /^(\d+)(?:-(\d+))?$/.exec(item) ?? [];
    return Number(low) <= Number(high) ? [[Number(low), Number(high)]] : [];
  });
  return spans.length === items.length ? spans : null;
}

/** @type {{text: string, spans: number[][] | null}} */
let parsedRanks = { text: '', spans: [] };

/** @param {Data} data @param {State} state @param {number} stream */
export function streamPasses(data, state, stream) {
  const { host, rank } = data.streams[stream];
  if (state.host !== NONE && state.host !== host) return false;
  if (parsedRanks.text !== state.ranks) {
    parsedRanks = { text: state.ranks, spans: parseRanks(state.ranks) };
  }
  const { spans } = parsedRanks;
  return !spans?.length || spans.some(([low, high]) => rank >= low && rank <= high);
}

/** @param {Data} data @param {number} thread */
export function streamOf({ threads, processes }, thread) {
  return processes[threads[thread].process].stream;
}

/**
 * A stream's place in `data.ranks` or in `data.hosts`.
 * @param {Data} data @param {string} group @param {number} stream
 */
export function placeOf(data, group, stream) {
  const { host, rank } = data.streams[stream];
  return group === 'rank' ? (data.rankPlaces.get(rank) ?? 0) : host;
}

/**
 * The ranks or hosts that are compared, in order, as in host/profile/members.c.
 * @param {Data} data @param {State} state @param {string} group
 */
export function membersOf(data, state, group) {
  const streams = [...data.streams.keys()].filter((stream) => {
    const { isCompared, rank } = data.streams[stream];
    return isCompared && (group !== 'rank' || rank !== NONE) && streamPasses(data, state, stream);
  });
  const places = [...new Set(streams.map((stream) => placeOf(data, group, stream)))];
  places.sort((a, b) => a - b);
  const members = new Map(places.map((place, member) => [place, member]));
  /** @type {number[][]} */
  const threads = places.map(() => []);
  const isMember = new Set(streams);
  for (let thread = 0; thread < data.threads.length; thread++) {
    const stream = streamOf(data, thread);
    if (isMember.has(stream)) threads[members.get(placeOf(data, group, stream)) ?? 0].push(thread);
  }
  return places.map((place, member) => ({ place, threads: threads[member] }));
}

/**
 * As a filter takes them: "0,8-15".
 * @param {Data} data @param {string} group @param {number[]} places
 */
export function placesText(data, group, places) {
  if (group !== 'rank') return places.map((place) => data.hosts[place]).join();
  const ranks = places.map((place) => data.ranks[place]);
  return ranks
    .map((rank, i) => {
      if (ranks[i - 1] !== rank - 1) return `${i ? ',' : ''}${rank}`;
      return ranks[i + 1] === rank + 1 ? '' : `-${rank}`;
    })
    .join('');
}
