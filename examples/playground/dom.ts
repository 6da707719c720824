const shown = new Map<string, string>();

export function element(id: string): HTMLElement {
  return document.getElementById(id)!;
}

export function input(id: string): HTMLInputElement {
  return element(id) as HTMLInputElement;
}

/** Fills an element with markup, unless it has that already. */
export function show(id: string, html: string): void {
  if (shown.get(id) === html) return;
  shown.set(id, html);
  element(id).innerHTML = html;
}
