import os

# Tests run in parallel, and threaded BLAS only slows their small matrices.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
