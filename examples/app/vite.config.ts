// Run `npm install` in the repository and in this folder, and then `npm start` here.
import { fileURLToPath } from 'node:url';
import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';
import { serveApi } from './server.ts';

const built = fileURLToPath(new URL('../../dist/esm', import.meta.url));

export default defineConfig({
  plugins: [
    react(),
    { name: 'api', configureServer: (vite) => void vite.middlewares.use('/api', serveApi) },
  ],
  // An app of your own has xb in its node_modules, and needs no alias.
  resolve: { alias: [{ find: /^xb(\/\w+)?$/, replacement: `${built}$1/index.js` }] },
  server: { host: '127.0.0.1' },
});
