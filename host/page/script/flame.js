// The flame graph. It hangs from its root, so that deep stacks scroll like text.

import { amountsText, originText, showDetails } from './details.js';
import {
  canvasPen,
  dispatchKey,
  fill,
  fitted,
  graphWidth,
  hideTooltip,
  make,
  part,
  showTooltip,
  swatch,
  themed,
  typed,
} from './dom.js';
import { ranked } from './selection.js';
import { NONE } from './state.js';
import { treeRoot } from './tree.js';

/** @import { App } from './app.js' */
/** @import { TreeNode } from './tree.js' */

/** @typedef {{node: TreeNode, left: number, width: number}} Box */

const FLAME_ROW = 20;
const NARROWEST_BOX = 0.6;
const LEGEND_MODULES = 7;

/**
 * The boxes of each depth, from left to right.
 * @param {TreeNode} zoomed @param {number} width
 * @returns {Box[][]}
 */
function layOut(zoomed, width) {
  const rows = [];
  for (let node = zoomed.parent; node; node = node.parent) rows.push([{ node, left: 0, width }]);
  rows.reverse();
  const scale = width / zoomed.total;
  for (let row = [{ node: zoomed, left: 0, width }]; row.length;) {
    rows.push(row);
    /** @type {Box[]} */
    const below = [];
    for (const box of row) {
      let { left } = box;
      for (const node of box.node.children()) {
        if (node.total * scale < NARROWEST_BOX) break;
        below.push({ node, left, width: node.total * scale });
        left += node.total * scale;
      }
    }
    row = below;
  }
  return rows;
}

export class FlameView {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.scroller = part('flame-scroller');
    this.canvas = typed('flame-canvas', HTMLCanvasElement);
    this.root = treeRoot({ selection: app.selection, inverted: false, byProcess: false });
    this.zoomed = this.root;
    this.cursor = this.root;
    this.grownFor = '';
    this.laidOutFor = '';
    /** @type {Box[][]} */
    this.rows = [];
    this.listen();
  }

  listen() {
    const { app, canvas, scroller } = this;
    scroller.addEventListener('scroll', () => this.draw());
    scroller.addEventListener('keydown', (event) => this.onKey(event));
    canvas.addEventListener('mouseleave', hideTooltip);
    canvas.addEventListener('mousemove', (event) => this.onHover(event));
    canvas.addEventListener('click', (event) => this.zoomTo(this.nodeAt(event)));
    part('flame-reset').addEventListener('click', () => {
      app.update({ zoom: '', focus: NONE });
      scroller.focus();
    });
    part('flame-inverted').addEventListener('change', () => this.invert());
  }

  invert() {
    this.app.update({ inverted: !this.app.state.inverted, zoom: '' });
  }

  /** @param {MouseEvent} event */
  nodeAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / FLAME_ROW)];
    return row?.find(({ left, width }) => offsetX >= left && offsetX < left + width)?.node;
  }

  /** @param {MouseEvent} event */
  onHover(event) {
    const { app } = this;
    const node = this.nodeAt(event);
    this.canvas.style.cursor = node ? 'pointer' : '';
    if (!node) {
      hideTooltip();
      return;
    }
    const { name, full } = app.data.frames[node.frame];
    showTooltip(
      event,
      make('b', 'name', fitted(full ?? name, 400)),
      amountsText(app.selection, node),
      make('span', 'faint', originText(app, node.frame)),
    );
  }

  /** @param {TreeNode | undefined} node */
  zoomTo(node) {
    if (!node) return;
    this.cursor = node;
    this.app.update({ zoom: node.frames().join('.') });
  }

  /** @param {TreeNode | null | undefined} node */
  moveTo(node) {
    if (!node) return;
    this.cursor = node;
    this.reveal();
    const isDrawn = this.rows[node.depth]?.some((box) => box.node === node);
    if (isDrawn) this.app.redraw();
    else this.zoomTo(node);
  }

  reveal() {
    const { scroller } = this;
    const top = this.cursor.depth * FLAME_ROW;
    if (
      top < scroller.scrollTop ||
      top + 3 * FLAME_ROW > scroller.scrollTop + scroller.clientHeight
    ) {
      scroller.scrollTop = top - 4 * FLAME_ROW;
    }
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { cursor, app } = this;
    const row = this.rows[cursor.depth] ?? [];
    const at = row.findIndex((box) => box.node === cursor);
    const isNarrowed = app.state.zoom || app.state.focus !== NONE;
    dispatchKey(event, {
      ArrowUp: () => this.moveTo(cursor.parent),
      ArrowDown: () => this.moveTo(cursor.children()[0]),
      ArrowLeft: () => this.moveTo(row[at - 1]?.node),
      ArrowRight: () => this.moveTo(row[at + 1]?.node),
      Enter: () => this.zoomTo(cursor),
      Escape: isNarrowed
        ? () => app.update(app.state.zoom ? { zoom: '' } : { focus: NONE })
        : undefined,
      i: () => this.invert(),
      s: () => app.open(cursor.frame),
    });
  }

  grow() {
    const { selection } = this.app;
    const { inverted, byProcess, focus } = this.app.state;
    const key = [inverted, byProcess, focus].join();
    if (key === this.grownFor && this.root.growth.selection === selection) return;
    this.grownFor = key;
    this.laidOutFor = '';
    this.root = treeRoot({ selection, inverted, byProcess }, focus);
    this.cursor = this.root.follow(this.cursor.frames());
    this.showLegend();
  }

  showLegend() {
    const { data, selection, moduleColours } = this.app;
    const modules = ranked(selection.grouped('module')).slice(0, LEGEND_MODULES);
    const items = modules.map((i) => make('span', '', swatch(moduleColours[i]), data.modules[i]));
    fill(part('flame-legend'), ...items);
  }

  paint() {
    const { app, scroller } = this;
    const { zoom, focus, inverted } = app.state;
    this.grow();
    const key = [zoom, graphWidth(scroller)].join();
    if (key !== this.laidOutFor) {
      this.laidOutFor = key;
      this.zoomed = this.root.follow(zoom.split('.').map(Number));
      this.rows = this.root.total ? layOut(this.zoomed, graphWidth(scroller)) : [];
      const isDrawn = this.rows[this.cursor.depth]?.some((box) => box.node === this.cursor);
      if (!isDrawn) this.cursor = this.zoomed;
      part('flame-extent').style.height = `${this.rows.length * FLAME_ROW}px`;
      this.reveal();
    }
    typed('flame-inverted', HTMLInputElement).checked = inverted;
    typed('flame-reset', HTMLButtonElement).disabled = !zoom && focus === NONE;
    fill(
      part('flame-focus'),
      focus === NONE
        ? null
        : `All ${inverted ? 'callers' : 'callees'} of ${fitted(app.data.frames[focus].name, 40)}`,
    );
    showDetails(app, part('flame-details'), this.cursor.frame, this.cursor);
    this.draw();
  }

  /** Whether a stack through it has what is searched for. @param {TreeNode} node */
  isOnTheWay({ paths, growth }) {
    const { search } = this.app;
    return (
      !search ||
      paths.some((path) => search.within[path] || (!growth.inverted && search.leading[path]))
    );
  }

  draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const { data, search } = this.app;
    const pen = canvasPen(this.canvas, graphWidth(this.scroller), clientHeight);
    const [ink, faded, fadedInk] = ['flame-ink', 'flame-faded', 'faint'].map(themed);
    const [found, outline] = ['flame-found', 'text'].map(themed);
    const character = pen.measureText('0').width;
    const last = Math.min(this.rows.length, Math.ceil((scrollTop + clientHeight) / FLAME_ROW));
    for (let depth = Math.max(0, Math.floor(scrollTop / FLAME_ROW)); depth < last; depth++) {
      const top = depth * FLAME_ROW - scrollTop;
      for (const { node, left, width } of this.rows[depth]) {
        const { name, colour } = data.frames[node.frame];
        const isFound = search?.frames[node.frame];
        const isFaded = !isFound && (depth < this.zoomed.depth || !this.isOnTheWay(node));
        pen.fillStyle = isFound ? found : isFaded ? faded : colour;
        pen.fillRect(left, top, width > 3 ? width - 1 : width, FLAME_ROW - 1);
        if (width > 4 * character) {
          pen.fillStyle = isFaded ? fadedInk : ink;
          const label = fitted(name, Math.floor((width - 8) / character));
          pen.fillText(label, left + 4, top + FLAME_ROW / 2, width - 6);
        }
        if (node === this.cursor && node.parent) {
          pen.strokeStyle = outline;
          pen.lineWidth = 2;
          pen.strokeRect(left + 1, top + 1, Math.max(width - 3, 1), FLAME_ROW - 3);
        }
      }
    }
  }
}
