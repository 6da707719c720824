import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import Xb from 'xb';
import { pauseWhenAway } from 'xb/browser';
import { App } from './app.tsx';

pauseWhenAway(Xb);

createRoot(document.getElementById('root')!).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
