// Run `npm install` in the repository and in this folder, and then `npm start` here.
import { fileURLToPath } from 'node:url';
import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';
import { api } from './api.ts';

export default defineConfig({
  plugins: [
    react(),
    { name: 'api', configureServer: (vite) => void vite.middlewares.use('/api', api) },
  ],
  // An app of your own has xb in its node_modules, and needs no alias.
  resolve: { alias: { xb: fileURLToPath(new URL('../../dist/esm/index.js', import.meta.url)) } },
  server: { host: '127.0.0.1' },
});
