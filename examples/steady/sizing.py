"""The shortest fin whose base stays below a limit, with the model's error counted against it."""

from heat_sink import RANGES, solver
from scipy.optimize import brentq

import romcert

LIMIT = 358.0
DUTY = {"h": 40.0, "power": 3.0}

model = romcert.learn(solver, output_tolerance=0.2)


def margin(length: float) -> float:
    run = model.predict(parameters=DUTY | {"length": length})
    return LIMIT - (run.outputs[-1, 0] + run.output_bound[-1, 0])


length = brentq(margin, *RANGES["length"])
print(f"A fin of {1000 * length:.2f} mm keeps its base below {LIMIT:g} K.")

# A chosen design is no random draw, so one more solve tests the bound there.
audit = romcert.verify(model, solver, parameters=DUTY | {"length": length})
print(audit)
