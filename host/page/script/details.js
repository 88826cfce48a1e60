// The line below a graph or a table, which describes the chosen function.

import { button, fill, make, swatch } from './dom.js';
import { formatAmount, formatShare } from './format.js';

/** @import { App } from './app.js' */
/** @import { Selection } from './selection.js' */

/** @param {Selection} selection @param {number} amount */
export function amountWithShare({ metric, total }, amount) {
  return `${formatAmount(metric, amount)} (${formatShare(amount, total)})`;
}

/** @param {Selection} selection @param {{total: number, self: number}} amounts */
export function amountsText(selection, { total, self }) {
  const all = amountWithShare(selection, total);
  return self ? `${all}, of which self ${amountWithShare(selection, self)}` : all;
}

/** @param {App} app @param {number} frame */
export function originText({ data }, frame) {
  const { kind, module, file } = data.frames[frame];
  if (!frame) return '';
  return kind === 'process' ? 'process' : [data.modules[module], file].filter(Boolean).join(' · ');
}

/**
 * @param {App} app @param {HTMLElement} element @param {number} frame
 * @param {{total: number, self: number}} amounts
 */
export function showDetails(app, element, frame, amounts) {
  const { name, full, colour } = app.data.frames[frame];
  const title = make('b', 'name', full ?? name);
  title.title = full ?? name;
  /** @param {boolean} inverted */
  const focus = (inverted) => () => app.update({ view: 'flame', focus: frame, zoom: '', inverted });
  fill(
    element,
    swatch(colour),
    title,
    make('span', 'amounts', amountsText(app.selection, amounts)),
    make('span', 'faint origin', originText(app, frame)),
    frame ? button('All callers', focus(true)) : null,
    frame ? button('All callees', focus(false)) : null,
    app.hasListing(frame) && app.state.view !== 'source'
      ? button('Source', () => app.open(frame))
      : null,
  );
}
