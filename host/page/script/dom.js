// Elements and canvases. Text only ever becomes a text node, so no name can become markup.

/** @typedef {Node | string | null} Content */

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string} className
 * @param {Content[]} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  fill(element, ...children);
  return element;
}

/** @param {HTMLElement} element @param {Content[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== null));
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function typed(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no '${id}'`);
  return element;
}

/** @param {string} id */
export function part(id) {
  return typed(id, HTMLElement);
}

/** @param {string} label @param {() => void} action */
export function button(label, action, className = '') {
  const element = make('button', className, label);
  element.addEventListener('click', action);
  return element;
}

/** @param {string} title @param {Content[]} content */
export function card(title, ...content) {
  return make('section', 'card', make('h2', '', title), ...content);
}

/** @param {number} share from 0 to 1 */
export function shareBar(share) {
  const filled = make('i', '');
  filled.style.width = `${100 * share}%`;
  return make('span', 'bar', filled);
}

/** @param {string} colour */
export function swatch(colour) {
  const element = make('i', 'swatch');
  element.style.background = colour;
  return element;
}

/** The value of a custom property of the style sheet, in the present theme. @param {string} name */
export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Sizes and clears a canvas, and gives a pen that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function canvasPen(canvas, width, height) {
  const scale = window.devicePixelRatio;
  canvas.width = Math.round(width * scale);
  canvas.height = Math.round(height * scale);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext('2d');
  if (!pen) throw new Error('this browser cannot draw on a canvas');
  pen.scale(scale, scale);
  pen.font = `11.5px ${themed('mono')}`;
  pen.textBaseline = 'middle';
  return pen;
}

/** Leaves the same margin with or without a scroll bar. @param {HTMLElement} scroller */
export function graphWidth(scroller) {
  return Math.max(1, Math.min(scroller.clientWidth, scroller.offsetWidth - 17));
}

/**
 * Cuts text to a number of characters: in the middle, if that leaves enough of both ends.
 * @param {string} text @param {number} room
 */
export function fitted(text, room) {
  if (text.length <= room) return text;
  const head = room < 16 ? room - 1 : Math.ceil((room - 1) / 2);
  return `${text.slice(0, head)}…${text.slice(text.length - (room - 1 - head))}`;
}

/**
 * Runs the action that a table has for a key, unless the key is meant for the browser.
 * @param {KeyboardEvent} event @param {Record<string, (() => void) | undefined>} actions
 */
export function dispatchKey(event, actions) {
  const action = actions[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  action();
}

/** @param {MouseEvent} event @param {Content[]} lines */
export function showTooltip(event, ...lines) {
  const tooltip = part('tooltip');
  fill(tooltip, ...lines.map((line) => line && make('div', '', line)));
  tooltip.hidden = false;
  const left = Math.min(event.clientX + 14, window.innerWidth - tooltip.offsetWidth - 8);
  const fitsBelow = event.clientY + tooltip.offsetHeight + 26 < window.innerHeight;
  const top = fitsBelow ? event.clientY + 18 : event.clientY - tooltip.offsetHeight - 10;
  tooltip.style.transform = `translate(${Math.max(left, 0)}px, ${Math.max(top, 0)}px)`;
}

export function hideTooltip() {
  part('tooltip').hidden = true;
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
