import { dirname, join } from 'node:path';
import Metro from 'metro';
import { MODULES, project } from './project.js';

/** Bundles a fixture with the resolution and Babel preset that a React Native app has. */
export async function bundleWithMetro(entry, platform) {
  const projectRoot = await project();
  const config = Metro.mergeConfig(await Metro.loadConfig({ cwd: projectRoot }), {
    projectRoot,
    watchFolders: [dirname(projectRoot), MODULES],
    cacheStores: [],
    fileMapCacheDirectory: projectRoot,
    maxWorkers: 1,
    reporter: { update() {} },
    resolver: {
      nodeModulesPaths: [MODULES],
      resolverMainFields: ['react-native', 'browser', 'main'],
      unstable_conditionNames: ['react-native'],
      useWatchman: false,
    },
    transformer: {
      babelTransformerPath: join(MODULES, '@react-native/metro-babel-transformer/src/index.js'),
    },
  });
  return (await Metro.runBuild(config, { entry, platform, dev: false, minify: false })).code;
}
