// Connects the controls to the pollers. Start reading at pollers.ts to see xb in use.
import Xb from 'xb';
import { isClockRunning, setClockRunning } from './clock.js';
import { element, input, show } from './dom.js';
import { feed } from './feed.js';
import { duration } from './format.js';
import { isNewsDue, publishNews } from './news.js';
import { setTiming, startPollers } from './pollers.js';
import { recordAction, recordSettings } from './record.js';
import { showScores } from './scores.js';
import { showStatus } from './status.js';
import { showTimeline } from './timeline.js';

const [min, max, jitter] = [input('min'), input('max'), input('jitter')];

function draw(): void {
  showScores();
  showTimeline();
  showStatus();
}

function readSliders(moved?: EventTarget | null): void {
  // The slider that was moved pushes the other along.
  if (min.valueAsNumber > max.valueAsNumber) {
    if (moved === min) max.value = min.value;
    else min.value = max.value;
  }
  setTiming({ min: min.valueAsNumber, max: max.valueAsNumber, jitter: jitter.valueAsNumber });
  for (const slider of [min, max]) {
    slider.ariaValueText = duration(slider.valueAsNumber);
    show(`${slider.id}-value`, slider.ariaValueText);
  }
  show('jitter-value', jitter.value);
}

function tick(): void {
  showStatus();
  if (!input('auto-news').checked || !isNewsDue()) return;
  publishNews();
  draw();
}

/** Unlike `disabled`, `aria-disabled` lets a button keep the focus. */
function enableButtons(isPolling: boolean): void {
  for (const id of ['wake', 'reset', 'kill']) element(id).ariaDisabled = String(!isPolling);
  element('start').ariaDisabled = String(isPolling);
}

/** Runs the clock only while the pollers are alive and not paused. */
function followPollers(): void {
  const state = Xb.inspect('ticker')?.state;
  if (state === 'paused' && isClockRunning()) recordAction('away');
  setClockRunning(state !== undefined && state !== 'paused');
  enableButtons(state !== undefined);
}

function start(): void {
  startPollers(draw);
  // The ticker is a poller too, so it pauses and ends with the others.
  Xb.do(tick, { id: 'ticker', min: '100ms', factor: 1 });
}

/** Handles an event, and then shows what came of it. */
function on(target: EventTarget, type: string, handle?: (event: Event) => void): void {
  target.addEventListener(type, (event) => {
    if (target instanceof Element && target.ariaDisabled === 'true') return;
    handle?.(event);
    followPollers();
    draw();
  });
}

function onAction(name: 'wake' | 'reset' | 'kill', act: () => void): void {
  on(element(name), 'click', () => {
    recordAction(name);
    act();
  });
}

onAction('wake', () => Xb.wake('backoff'));
onAction('reset', () => Xb.reset('backoff'));
onAction('kill', () => Xb.killAll());
on(element('start'), 'click', start);
on(element('publish'), 'click', publishNews);
on(element('health'), 'change', ({ target }) => {
  feed.health = (target as HTMLInputElement).value;
  recordSettings();
});
on(element('timing'), 'input', ({ target }) => {
  readSliders(target);
  recordSettings();
});
on(element('look-back'), 'input');
on(window, 'resize');
on(window, 'offline');
on(window, 'online');
on(document, 'visibilitychange');

readSliders();
start();
followPollers();
draw();
