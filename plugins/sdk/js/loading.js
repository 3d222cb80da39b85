// The top level runs at the build, where the engine has neither randomness nor a monotonic clock. Many packages ask for
// those as they are loaded, for a unique name or a starting time, so until then they get fixed values.

const [random, now] = [Math.random, performance.now.bind(performance)];
let seed = 1;
let isLoaded = false;

Math.random = () => (isLoaded ? random() : (seed = (seed * 48_271) % 0x7fff_ffff) / 0x7fff_ffff);
performance.now = () => (isLoaded ? now() : 0);

export function endLoading() {
  isLoaded = true;
}
