/** What goes from tab to tab is copied as by `structuredClone`. */

/** An error's plain fields, or a copy of whatever else was thrown. */
export type PackedError = { fields: object } | { thrown: unknown };

export function clone<T>(value: T, what: string): T {
  try {
    return structuredClone(value);
  } catch (cause) {
    throw new TypeError(`xb: the ${what} cannot be cloned for other tabs; use plain data`, {
      cause,
    });
  }
}

/** A clone of an error would lose its name and fields such as `status`, so those are sent instead. */
export function packError(error: unknown): PackedError {
  try {
    if (!(error instanceof Error)) return { thrown: clone(error, 'error') };
    const { name, message, stack } = error;
    const plain = Object.entries(error).filter(([, field]) => Object(field) !== field);
    return { fields: clone({ ...Object.fromEntries(plain), name, message, stack }, 'error') };
  } catch (failure) {
    return packError(failure);
  }
}

export function unpackError(packed: PackedError): unknown {
  return 'fields' in packed ? Object.assign(new Error(), packed.fields) : packed.thrown;
}
