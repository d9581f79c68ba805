"""How often a fin runs too hot, when its airflow and its load scatter."""

import numpy as np
from heat_sink import RANGES, solver

import romcert

LIMIT, COUNT = 358.0, 100_000

model = romcert.learn(solver, parameters={"length": 0.07}, output_tolerance=0.05)

rng = np.random.default_rng(0)
sets = {
    "h": rng.lognormal(np.log(40), 0.2, COUNT).clip(*RANGES["h"]),
    "power": rng.normal(3, 0.2, COUNT).clip(*RANGES["power"]),
}
run = model.predict(parameters=sets)
base, bound = run.outputs[:, -1, 0], run.output_bound[:, -1, 0]

surely, possibly = np.mean(base - bound > LIMIT), np.mean(base + bound > LIMIT)
solves = model.provenance["steps"]
print(f"From {solves} solves: {surely:.2%} to {possibly:.2%} of {COUNT:,} fins exceed {LIMIT:g} K.")

# The coverage is promised for even draws. Test it on some of these, which crowd in one place.
audit = romcert.verify(model, solver, parameters={name: each[:20] for name, each in sets.items()})
print(audit)
