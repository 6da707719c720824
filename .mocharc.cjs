/**
 * With no file or folder named, mocha runs the specs that need no build, network or server. They
 * count what is set on a fake `setTimeout`, so they share no process with `fetch` and its timers.
 */
const isNamed = process.argv.slice(2).some((argument) => /(^|\/)spec(\/|$)/.test(argument));

module.exports = {
  spec: isNamed ? [] : ['spec/!(http|package|system|support)/*.spec.js'],
  'node-option': ['import=tsx', 'expose-gc'],
  extension: ['spec.js'],
  recursive: true,
  reporter: 'dot',
  timeout: 60_000,
};
