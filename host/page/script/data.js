// The profile, as host/page/html.c packs it: deflated JSON, then columns of varints.

import { part } from './dom.js';

/**
 * A function, or a process's name, which stands above its outermost functions.
 * @typedef {object} Frame
 * @property {string} name
 * @property {string} [full] if it is not the name
 * @property {string} [file]
 * @property {number} module
 * @property {string} colour
 * @property {'process' | 'unsampled'} [kind]
 */

/**
 * Samples by thread, and then by time. A sample of CPU time ends at its time; a wait or a task,
 * which `lasts`, begins. A task's thread is the one that enqueued it.
 * @typedef {object} Samples
 * @property {Uint32Array} first of each thread, and then the number of all
 * @property {Uint32Array} site
 * @property {Float64Array} time in microseconds
 * @property {Float64Array} weight in nanoseconds, or events
 */

/** @typedef {{name: string, title: string, kind: 'cpu' | 'wait' | 'task' | 'count'}} MetricName */
/** @typedef {MetricName & Samples & {lasts: boolean}} Metric */

/**
 * A value holds since the time before it, and the first since `begin`.
 * @typedef {object} Series
 * @property {string} name
 * @property {string} unit
 * @property {number} stream
 * @property {number} begin
 * @property {number[]} times
 * @property {number[]} values
 */

/**
 * What computing tasks have in common that differ only in their times.
 * @typedef {object} Task
 * @property {number} name
 * @property {number} queue
 * @property {number} bytes
 * @property {boolean} isTimed
 * @property {string} kind
 * @property {string} sizes
 */

/**
 * A row of a listing gets the weight of the sites that have its key. Key 0 has none.
 * @typedef {{key: number, line: string, text: string, place: string}} ListingRow
 * @typedef {{frame: number, notes: string[], source: ListingRow[], assembly: ListingRow[]}} Listing
 */

/**
 * @typedef {object} MetricDetails
 * @property {string} [unit]
 * @property {number} [level]
 * @property {number} [coverage]
 * @property {string} [flag]
 * @property {string} [note]
 */

/**
 * @typedef {object} Target
 * @property {string} [host] as the user named it, where there are several
 * @property {string} hostname
 * @property {string} arch
 * @property {string} kernel
 * @property {string} cpu
 * @property {number} cpus
 */

/**
 * @typedef {object} SummaryTable
 * @property {string} title
 * @property {{title: string, unit: string}[]} columns
 * @property {(string | number | null)[][]} rows
 */

/**
 * What `report summary -format json` prints.
 * @typedef {object} Summary
 * @property {string} status
 * @property {string} stop_reason
 * @property {string | null} [program_end]
 * @property {boolean} [redacted] the export took arguments out of it
 * @property {string} sampler
 * @property {number} elapsed_s
 * @property {number | null} cpu_time_s
 * @property {number} paused_s
 * @property {number} [ring_buffer_s]
 * @property {number} sampling_interval_s
 * @property {number} samples
 * @property {number} [event_samples]
 * @property {{sampling: string}} [imported]
 * @property {number} lost_samples
 * @property {number} unresolved_samples
 * @property {boolean} [stacks_collected]
 * @property {{complete: number, joined: number, truncated: number}} stacks
 * @property {number} wire_bytes
 * @property {number} fetched_bytes
 * @property {{cpu_time_s: number | null, peak_rss_bytes: number | null}} agent
 * @property {Target[]} targets
 * @property {{label: string, time_s: number}[]} [marks]
 * @property {{begin_s: number, end_s: number}[]} [pauses]
 * @property {Record<string, number>} metrics
 * @property {Record<string, MetricDetails | undefined>} [metric_details]
 * @property {SummaryTable[]} [tables]
 * @property {string[]} [advice]
 * @property {Record<string, string>} unavailable
 * @property {string[]} warnings
 */

/**
 * @typedef {object} Names
 * @property {Summary} summary
 * @property {string} version
 * @property {boolean} hasSource whether listings may hold source text
 * @property {string} scope the options that narrowed the export
 * @property {number} begin in microseconds
 * @property {number} end
 * @property {number} metric the one to begin with
 * @property {Frame[]} frames
 * @property {string[]} modules
 * @property {string[]} objects
 * @property {string[]} calls of MPI; the first stands for none
 * @property {number} [unsampledCall] the one that stands for time with no stack, in MPI or not
 * @property {string[]} hosts in order
 * @property {{host: number, rank: number, place: string, isCompared: boolean}[]} streams a rank may
 *   be -1; the place is what tells a name from those of other streams
 * @property {string[]} taskNames
 * @property {Task[]} tasks the first stands for none
 * @property {{name: string, device: string}[]} queues
 * @property {{name: string, pid: number, stream: number}[]} processes
 * @property {{name: string, process: number, track?: number}[]} threads one for each name of a
 *   thread; where it had several, `track` is one more, with no samples, that stands for them all
 * @property {Series[]} series
 * @property {Listing[]} listings
 */

/** @typedef {'path' | 'line' | 'instruction' | 'object' | 'call' | 'task'} SiteColumn */

/**
 * Paths are the call tree: 0 is its root, processes come next, and parents before children.
 * A site is a path, with the line, instruction, object, call and task that samples there have.
 * @typedef {object} Columns
 * @property {{parent: Uint32Array, frame: Uint32Array}} paths
 * @property {Record<SiteColumn, Uint32Array>} sites
 * @property {Metric[]} metrics
 * @property {number} deviceMetric -1 without tasks
 * @property {number[]} ranks of the streams, in order
 * @property {Map<number, number>} rankPlaces where each is among those
 */

/** @typedef {Names & Columns} Data */

const EMPTY_SUMMARY = {
  cpu_time_s: 0,
  paused_s: 0,
  lost_samples: 0,
  unresolved_samples: 0,
  stacks: { complete: 0, joined: 0, truncated: 0 },
  agent: {},
  targets: [],
  metrics: {},
  unavailable: {},
  warnings: [],
};

class Reader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  number() {
    return this.read(new Float64Array(1))[0];
  }

  /** @template {Uint32Array | Float64Array} T @param {T} column */
  read(column) {
    const { bytes } = this;
    let { at } = this;
    for (let i = 0; i < column.length; i++) {
      let byte = bytes[at++];
      let value = byte & 0x7f;
      for (let scale = 128; byte & 0x80; scale *= 128) {
        byte = bytes[at++];
        value += (byte & 0x7f) * scale;
      }
      column[i] = value;
    }
    this.at = at;
    return column;
  }

  text() {
    const length = this.number();
    this.at += length;
    return new TextDecoder().decode(this.bytes.subarray(this.at - length, this.at));
  }

  indexes() {
    return this.read(new Uint32Array(this.number()));
  }

  /** Each is given by how far back it is. */
  parents() {
    const column = this.indexes();
    for (let i = 0; i < column.length; i++) column[i] = i - column[i];
    return column;
  }

  amounts() {
    return this.read(new Float64Array(this.number()));
  }

  /** @returns {Samples} */
  samples() {
    const [first, site, time, weight] = [
      this.indexes(),
      this.indexes(),
      this.amounts(),
      this.amounts(),
    ];
    for (let thread = 0; thread + 1 < first.length; thread++) {
      for (let i = first[thread] + 1; i < first[thread + 1]; i++) time[i] += time[i - 1];
    }
    return { first, site, time, weight };
  }
}

/** @param {string} base64 */
function decodeBase64(base64) {
  /** @type {{name: string, fromBase64?: (text: string) => Uint8Array<ArrayBuffer>}} */
  const recent = Uint8Array;
  if (recent.fromBase64) return recent.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {Uint8Array<ArrayBuffer>} bytes */
async function inflate(bytes) {
  const stream = new DecompressionStream('deflate');
  const [inflated] = await Promise.all([
    new Response(stream.readable).arrayBuffer(),
    new Response(bytes).body?.pipeTo(stream.writable),
  ]);
  return new Uint8Array(inflated);
}

/** @returns {Promise<Data>} */
export async function loadData() {
  const reader = new Reader(await inflate(decodeBase64(part('data').textContent ?? '')));
  part('data').remove();
  /** @type {Names & {metrics: MetricName[]}} */
  const names = JSON.parse(reader.text());
  const ranks = [...new Set(names.streams.map(({ rank }) => rank))].sort((a, b) => a - b);
  return {
    ...names,
    ranks,
    rankPlaces: new Map(ranks.map((rank, place) => [rank, place])),
    deviceMetric: names.metrics.findIndex(({ kind }) => kind === 'task'),
    summary: { ...EMPTY_SUMMARY, ...names.summary },
    paths: { parent: reader.parents(), frame: reader.indexes() },
    sites: {
      path: reader.indexes(),
      line: reader.indexes(),
      instruction: reader.indexes(),
      object: reader.indexes(),
      call: reader.indexes(),
      task: reader.indexes(),
    },
    metrics: names.metrics.map((metric) => ({
      ...metric,
      ...reader.samples(),
      lasts: metric.kind === 'wait' || metric.kind === 'task',
    })),
  };
}
