// Each of the engine's timers holds one of the host's 2,048 handles until it is due, so these all share one.

/**
 * The soonest is first.
 * @type {{ due: number, wake: () => void }[]}
 */
const sleepers = [];
/** @type {number | undefined} */
let timer;

/**
 * It counts toward the plugin's `timeout`.
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
export function sleep(milliseconds) {
  return new Promise((wake) => {
    const due = performance.now() + (milliseconds > 0 ? Number(milliseconds) : 0);
    let [low, high] = [0, sleepers.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (sleepers[middle].due <= due) low = middle + 1;
      else high = middle;
    }
    sleepers.splice(low, 0, { due, wake });
    if (low === 0) wind();
  });
}

function wind() {
  if (timer !== undefined) clearTimeout(timer);
  timer = sleepers.length > 0 ? setTimeout(ring, Math.ceil(sleepers[0].due - performance.now())) : undefined;
}

function ring() {
  const now = performance.now();
  const later = sleepers.findIndex(({ due }) => due > now);
  sleepers.splice(0, later < 0 ? sleepers.length : later).forEach(({ wake }) => wake());
  timer = undefined;
  wind();
}

// It is usual to make one for each request, and to leave it running.
AbortSignal.timeout = (milliseconds) => {
  const controller = new AbortController();
  sleep(milliseconds).then(() => controller.abort(new DOMException("the time is up", "TimeoutError")));
  return controller.signal;
};
