export { pauseWhenAway, type AwayOptions } from './away.js';
export { shareAcrossTabs } from './share.js';
