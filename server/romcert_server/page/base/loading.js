// Data that a view needs from the coordinator.

import { news } from "./api.js";
import { useEffect, useState } from "./preact.js";

const POLL_MILLISECONDS = 1000;

/**
 * The `data` of `load({ signal })`, or its `error`. It loads again when one of `keys` changes, and
 * is `busy` until then. What is `live` keeps loading, and keeps its last data while that fails.
 */
export function useLoaded(load, keys, live = false) {
  const [state, setState] = useState({});
  useEffect(() => {
    let running, timer;
    function stop() {
      running?.abort();
      clearTimeout(timer);
    }
    async function start() {
      stop();
      const { signal } = (running = new AbortController());
      const found = await load({ signal }).then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (signal.aborted) return;
      setState((old) => ({ data: live ? old.data : undefined, keys, ...found }));
      if (live) timer = setTimeout(start, POLL_MILLISECONDS);
    }
    start();
    if (live) news.addEventListener("changed", start);
    return () => {
      stop();
      news.removeEventListener("changed", start);
    };
  }, keys);
  return { ...state, busy: !state.keys?.every((key, index) => key === keys[index]) };
}

export const useLive = (load, keys) => useLoaded(load, keys, true);
