// The libraries that index.html loads. In an `html` template, a value is never read as markup.

export const { createContext, render } = preact;
export const { useContext, useEffect, useId, useLayoutEffect, useMemo, useRef, useState } =
  preactHooks;
export const html = htm.bind(preact.h);
