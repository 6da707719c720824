/** The small script-tag build, whose `window.Xb` is the registry alone. */
import Xb from '../index.js';

Object.assign(globalThis, { Xb });
