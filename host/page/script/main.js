// Loads the data, and joins the views to the tabs and the keys that work everywhere.

import { App } from './app.js';
import { BottomUpView } from './bottom_up.js';
import { clearFilters, Controls } from './controls.js';
import { loadData } from './data.js';
import { dispatchKey, fill, hideTooltip, part, typed } from './dom.js';
import { FlameView } from './flame.js';
import { ImbalanceView } from './imbalance.js';
import { Overview } from './overview.js';
import { SourceView } from './source.js';
import { defaultState, stateFromAddress, VIEWS } from './state.js';
import { membersOf } from './streams.js';
import { SummaryView } from './summary.js';
import { TasksView } from './tasks.js';
import { TimelineView } from './timeline.js';
import { TopDownView } from './top_down.js';

/** @param {App} app */
function offeredViews({ data, onlyCounts }) {
  if (onlyCounts) return data.series.length ? ['summary', 'timeline'] : ['summary'];
  const state = defaultState(data);
  const lacking = [
    membersOf(data, state, state.over).length < 2 && 'imbalance',
    !data.taskNames.length && 'tasks',
  ];
  return VIEWS.filter((view) => !lacking.includes(view));
}

/** @param {App} app */
function addViews(app) {
  const views = [
    SummaryView,
    FlameView,
    BottomUpView,
    TopDownView,
    TimelineView,
    SourceView,
    ImbalanceView,
    TasksView,
  ].map((View) => new View(app));
  const offered = offeredViews(app);
  document.body.classList.toggle('counts-only', app.onlyCounts);
  offered.forEach((view, i) => {
    const tab = part(`${view}-tab`);
    /** @param {number} by */
    const move = (by) => () => {
      const next = offered[(i + by + offered.length) % offered.length];
      app.update({ view: next });
      part(`${next}-tab`).focus();
    };
    tab.addEventListener('click', () => app.update({ view }));
    tab.addEventListener('keydown', (event) =>
      dispatchKey(event, { ArrowLeft: move(-1), ArrowRight: move(1) }),
    );
  });
  let shown = '';
  app.painters.push(() => {
    if (!offered.includes(app.state.view)) app.update({ view: offered[0] });
    const { view } = app.state;
    const keepsFocus = document.activeElement?.closest('header, nav') || view === shown;
    for (const other of VIEWS) {
      part(`${other}-view`).hidden = other !== view;
      part(`${other}-tab`).hidden = !offered.includes(other);
      part(`${other}-tab`).ariaSelected = String(other === view);
      part(`${other}-tab`).tabIndex = other === view ? 0 : -1;
    }
    hideTooltip();
    views[VIEWS.indexOf(view)].paint();
    if (!keepsFocus) focusView(view);
    shown = view;
  });
}

/** @param {string} view */
function focusView(view) {
  const target = part(`${view}-view`).querySelector('[tabindex]');
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/** @param {App} app */
function addTheme(app) {
  const { dataset } = document.documentElement;
  const prefersDark = matchMedia('(prefers-color-scheme: dark)');
  /** @param {boolean} isDark */
  const use = (isDark) => {
    dataset.theme = isDark ? 'dark' : 'light';
    fill(part('theme'), isDark ? 'Light' : 'Dark');
    app.redraw();
  };
  prefersDark.addEventListener('change', () => use(prefersDark.matches));
  part('theme').addEventListener('click', () => use(dataset.theme !== 'dark'));
  use(prefersDark.matches);
}

/** @param {App} app */
function addKeys(app) {
  const help = typed('help', HTMLDialogElement);
  const search = typed('search', HTMLInputElement);
  const leave = () => focusView(app.state.view);
  part('help-open').addEventListener('click', () => help.showModal());
  help.addEventListener('click', () => help.close());
  search.addEventListener('keydown', (event) =>
    dispatchKey(event, {
      Enter: leave,
      Escape: () => {
        app.update({ search: '' });
        leave();
      },
    }),
  );
  document.addEventListener('keydown', (event) => {
    const { target } = event;
    const isTyping =
      target instanceof Element && target.matches('select, input:not([type=checkbox])');
    if (isTyping || help.open) return;
    dispatchKey(event, {
      ...Object.fromEntries(
        VIEWS.map((view, i) => [
          i + 1,
          () => {
            if (part(`${view}-tab`).hidden) return;
            if (target instanceof HTMLElement && view !== app.state.view) target.blur();
            app.update({ view });
          },
        ]),
      ),
      '/': () => {
        search.focus();
        search.select();
      },
      '?': () => help.showModal(),
      t: () => part('theme').click(),
      Escape: () => clearFilters(app),
    });
  });
}

async function start() {
  const app = new App(await loadData());
  const { summary, scope } = app.data;
  const parts = [new Controls(app), new Overview(app)];
  const notices = summary.warnings.length + Number(summary.status === 'partial');
  fill(part('notices'), notices ? String(notices) : null);
  fill(part('scope'), scope);
  app.painters.push(() => parts.forEach((one) => one.paint()));
  addViews(app);
  addTheme(app);
  addKeys(app);
  window.addEventListener('resize', () => app.redraw());
  window.addEventListener('popstate', () => app.update(stateFromAddress(app.data)));
  part('status').remove();
  part('page').hidden = false;
}

start().catch((error) => {
  fill(
    part('status'),
    `This profile cannot be shown (${error}). The file may have been cut short ` +
      'on its way, or the browser is from before 2024; export it again, or try another browser.',
  );
  document.body.ariaBusy = 'false';
});
