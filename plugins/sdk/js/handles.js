// The host bounds what a plugin's handles hold, and the garbage collector would come too late, or never.

const DISPOSE = Reflect.get(Symbol, "dispose") ?? Symbol.for("dispose");

/** @param {object} handle */
export function dispose(handle) {
  Reflect.get(handle, DISPOSE).call(handle);
}

/**
 * Does the work with a handle, and then gives the handle back.
 * @template {object} Handle
 * @template Result
 * @param {Handle} handle
 * @param {(handle: Handle) => Result} work
 */
export function borrow(handle, work) {
  try {
    return work(handle);
  } finally {
    dispose(handle);
  }
}
