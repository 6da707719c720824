/** The script-tag build, which sets `window.Xb`. */
import * as browser from '../browser/index.js';
import * as http from '../http/index.js';
import Xb, * as api from '../index.js';

Object.assign(globalThis, { Xb: Object.assign(Xb, api, http, browser) });
