"""Workers: serve a solver over HTTP."""
