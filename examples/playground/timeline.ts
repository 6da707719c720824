// Chooses the stretch of the record to plot: the latest, or an earlier one that the user picks.
import { element, input, show } from './dom.js';
import { clockTime } from './format.js';
import { plot } from './plot.js';
import { record } from './record.js';

const STEP_MS = 5000;

export function showTimeline(): void {
  const width = element('plot').clientWidth;
  const span = width < 500 ? 15_000 : 30_000;
  const latest = Math.max(Math.ceil((record.end - span) / STEP_MS) * STEP_MS, 0);

  // At its right end the slider follows the present. Anywhere else it stays put.
  const slider = input('look-back');
  if (slider.max !== String(latest)) {
    const isFollowing = slider.value === slider.max;
    slider.max = String(latest);
    slider.disabled = latest === 0;
    if (isFollowing) slider.value = slider.max;
  }

  const [from, to] = [slider.valueAsNumber, slider.valueAsNumber + span];
  const position = from === latest ? 'latest' : `from ${clockTime(from)}`;
  if (slider.ariaValueText !== position) slider.ariaValueText = position;
  show('look-back-value', position);
  show('plot', plot({ ...record, from, to, width, ceiling: input('max').valueAsNumber }));
}
