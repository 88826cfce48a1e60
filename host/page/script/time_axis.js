// Time along a canvas: its ticks, the run's marks and pauses, and the range that a drag selects.

import { clamp, dispatchKey, fitted, themed } from './dom.js';

/** @import { App } from './app.js' */

export const AXIS_HEIGHT = 20;
const TICK_SPACING = 90;
const GRIP = 5;
const KEY_STEPS = 50;

export class TimeAxis {
  /** @param {App} app @param {HTMLCanvasElement} canvas @param {HTMLElement} keyTarget */
  constructor(app, canvas, keyTarget) {
    this.app = app;
    /** The times at its two ends, in microseconds. */
    this.begin = app.data.begin;
    this.end = app.data.end;
    /** Where it lies in the canvas. */
    this.left = 0;
    this.width = 1;
    /** The end that a drag leaves in place. @type {{time: number, x: number} | null} */
    this.anchor = null;
    this.hasMoved = false;
    canvas.addEventListener('pointerdown', (event) => {
      if (event.button || event.offsetX < this.left) return;
      canvas.setPointerCapture(event.pointerId);
      this.anchor = {
        time: this.oppositeEnd(event.offsetX) ?? this.timeAt(event.offsetX),
        x: event.offsetX,
      };
      this.hasMoved = false;
    });
    canvas.addEventListener('pointermove', ({ offsetX }) => {
      const isOnGrip = this.oppositeEnd(offsetX) !== null;
      canvas.style.cursor = offsetX < this.left ? 'pointer' : isOnGrip ? 'ew-resize' : 'crosshair';
      this.hasMoved ||= this.anchor !== null && Math.abs(offsetX - this.anchor.x) > 2;
      if (!this.anchor || !this.hasMoved) return;
      const [begin, end] = [this.anchor.time, this.timeAt(offsetX)].sort((a, b) => a - b);
      if (begin < end) app.drag({ begin, end });
    });
    canvas.addEventListener('pointerup', () => {
      if (this.anchor && !this.hasMoved) this.select(app.data.begin, app.data.end);
    });
    canvas.addEventListener('lostpointercapture', () => {
      this.anchor = null;
    });
    keyTarget.addEventListener('keydown', (event) => this.onKey(event));
  }

  /** @param {number} time */
  xOf(time) {
    return this.left + (this.width * (time - this.begin)) / (this.end - this.begin);
  }

  /** As round a time as a pixel allows. @param {number} x */
  timeAt(x) {
    const perPixel = (this.end - this.begin) / this.width;
    const step = 10 ** Math.max(0, Math.floor(Math.log10(perPixel)));
    const time = Math.round((this.begin + (x - this.left) * perPixel) / step) * step;
    return clamp(time, this.begin, this.end);
  }

  /** The range's other end, if one of them is at `x`. @param {number} x */
  oppositeEnd(x) {
    const { selection } = this.app;
    const { begin, end } = this.app.state;
    if (!selection.hasRange) return null;
    if (Math.abs(this.xOf(begin) - x) < GRIP) return end;
    return Math.abs(this.xOf(end) - x) < GRIP ? begin : null;
  }

  /** @param {number} begin @param {number} end */
  select(begin, end) {
    this.app.update({ begin, end });
  }

  /** Arrows move the range, and with Shift its end. @param {KeyboardEvent} event */
  onKey(event) {
    const { data } = this.app;
    const { begin, end } = this.app.state;
    const step = Math.ceil((this.end - this.begin) / KEY_STEPS);
    /** @param {number} by */
    const move = (by) => () => {
      const shift = clamp(by, data.begin - begin, data.end - end);
      if (event.shiftKey) this.select(begin, clamp(end + by, begin + 1, data.end));
      else this.select(begin + shift, end + shift);
    };
    dispatchKey(event, { ArrowLeft: move(-step), ArrowRight: move(step) });
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} height */
  drawTicks(pen, height) {
    const least = Math.max(1, ((this.end - this.begin) * TICK_SPACING) / this.width);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const places = clamp(6 - Math.floor(Math.log10(step)), 0, 6);
    const [line, ink] = ['line', 'faint'].map(themed);
    for (let time = Math.ceil(this.begin / step) * step; time < this.end; time += step) {
      const x = Math.round(this.xOf(time));
      const label = `${(time / 1e6).toFixed(places)} s`;
      pen.fillStyle = line;
      pen.fillRect(x, 0, 1, height);
      pen.fillStyle = ink;
      if (x + 4 + pen.measureText(label).width < this.left + this.width) {
        pen.fillText(label, x + 4, AXIS_HEIGHT / 2);
      }
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} height @param {boolean} labelled */
  drawMarks(pen, height, labelled) {
    const { marks = [], pauses = [] } = this.app.data.summary;
    const [ink, veil, faint, paper] = ['mark', 'flame-faded', 'faint', 'panel'].map(themed);
    for (const pause of pauses) {
      const [from, to] = [pause.begin_s, pause.end_s].map((seconds) => this.xOf(seconds * 1e6));
      pen.fillStyle = veil;
      pen.fillRect(from, AXIS_HEIGHT, to - from, height);
      pen.fillStyle = faint;
      if (to - from > 54) pen.fillText('paused', from + 5, AXIS_HEIGHT * 1.5);
    }
    let free = 0;
    for (const mark of marks) {
      const x = Math.round(this.xOf(mark.time_s * 1e6));
      const label = fitted(mark.label || 'mark', 24);
      pen.fillStyle = ink;
      pen.fillRect(x, AXIS_HEIGHT, 1.5, height);
      if (!labelled || x < free) continue;
      free = x + pen.measureText(label).width + 10;
      pen.fillRect(x, AXIS_HEIGHT, free - x - 2, 15);
      pen.fillStyle = paper;
      pen.fillText(label, x + 4, AXIS_HEIGHT + 8);
    }
  }

  /**
   * Marks, and a veil over what is outside the range.
   * @param {CanvasRenderingContext2D} pen @param {number} height
   */
  drawOverlay(pen, height, labelled = false) {
    const { data, state } = this.app;
    pen.save();
    pen.beginPath();
    pen.rect(this.left, 0, this.width, height);
    pen.clip();
    this.drawMarks(pen, height, labelled);
    if (state.begin > data.begin || state.end < data.end) {
      const [from, to] = [state.begin, state.end].map((time) => this.xOf(time));
      pen.fillStyle = themed('veil');
      pen.fillRect(0, AXIS_HEIGHT, from, height);
      pen.fillRect(to, AXIS_HEIGHT, Math.max(0, this.left + this.width - to), height);
      pen.fillStyle = themed('accent');
      pen.fillRect(from - 1, 0, 2, height);
      pen.fillRect(to - 1, 0, 2, height);
      pen.fillRect(from, 0, to - from, 2);
    }
    pen.restore();
  }
}
