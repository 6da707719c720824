// Connects the controls to the pollers. Start reading at pollers.ts to see xb in use.
import Xb from 'xb';
import { element, input, show } from './dom.js';
import { feed } from './feed.js';
import { duration } from './format.js';
import { setTiming, startPollers } from './pollers.js';
import { recordNews, recordStart } from './record.js';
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

function setPolling(isOn: boolean): void {
  if (isOn) {
    startPollers(draw);
    // The countdown is a poller too, so it pauses and ends with the others.
    Xb.do(showStatus, { min: 100, max: 100 });
  } else {
    Xb.killAll();
  }
  for (const id of ['wake', 'reset']) element(id).toggleAttribute('disabled', !isOn);
  show('kill', isOn ? 'Kill' : 'Start');
  show('kill-help', isOn ? 'Stop both pollers.' : 'Start two new pollers.');
}

/** Handles an event, and then shows what came of it. */
function on(target: EventTarget, type: string, handle?: (event: Event) => void): void {
  target.addEventListener(type, (event) => {
    handle?.(event);
    draw();
  });
}

on(element('publish'), 'click', () => {
  feed.version++;
  recordNews();
});
on(element('health'), 'change', ({ target }) => (feed.health = (target as HTMLInputElement).value));
on(element('timing'), 'input', ({ target }) => readSliders(target));
on(element('wake'), 'click', () => Xb.wake('backoff'));
on(element('reset'), 'click', () => Xb.reset('backoff'));
on(element('kill'), 'click', () => setPolling(!Xb.inspect('backoff')));
on(element('look-back'), 'input');
on(window, 'resize');
on(window, 'offline');
on(window, 'online', recordStart);
on(document, 'visibilitychange', recordStart);

readSliders();
setPolling(true);
draw();
