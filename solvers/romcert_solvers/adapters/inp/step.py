"""The one step of a deck, and what it solves for."""

from dataclasses import dataclass

from romcert.errors import InvalidInput
from romcert_solvers.adapters.inp.cards import Card, having, plain

SUPPORTED = ("HEAT TRANSFER", "DYNAMIC", "STATIC")
UNSUPPORTED = (
    *("BUCKLE", "CFD", "COMPLEX FREQUENCY", "COUPLED TEMPERATURE-DISPLACEMENT", "FREQUENCY"),
    *("ELECTROMAGNETICS", "GREEN", "MODAL DYNAMIC", "NO ANALYSIS", "SENSITIVITY", "VISCO"),
    *("STEADY STATE DYNAMICS", "SUBSTRUCTURE GENERATE", "UNCOUPLED TEMPERATURE-DISPLACEMENT"),
    # These depend on files of another run, or change the mesh.
    *("SUBMODEL", "VIEWFACTOR", "REFINE MESH", "MODEL CHANGE"),
    # These are Abaqus's. CalculiX skips them, with a warning.
    *("PART", "ASSEMBLY", "INSTANCE", "PARAMETER", "SYSTEM", "NGEN", "NFILL", "NCOPY", "ELGEN"),
)
REQUESTS = (
    *("NODE PRINT", "NODE FILE", "NODE OUTPUT", "EL PRINT", "EL FILE", "ELEMENT OUTPUT", "OUTPUT"),
    *("CONTACT PRINT", "CONTACT FILE", "CONTACT OUTPUT", "SECTION PRINT", "FACE PRINT", "RESTART"),
)
"""Cards that only ask for output. romcert asks for its own."""


@dataclass(frozen=True)
class Step:
    opening: Card
    procedure: Card

    @classmethod
    def of(cls, cards: list[Card]) -> "Step":
        restarts = [each for each in having(cards, "RESTART") if "READ" in each.options]
        for card in [*having(cards, *UNSUPPORTED), *restarts]:
            raise card.fault(
                "is not supported. romcert takes a whole deck with one step of *HEAT TRANSFER, "
                '*DYNAMIC or *STATIC. Wrap any other by the kind "command"'
            )
        steps, procedures = having(cards, "STEP"), having(cards, *SUPPORTED)
        if len(steps) > 1:
            raise steps[1].fault(
                "is a second step, but romcert takes one. Let amplitudes vary the loads within it"
            )
        order = having(cards, "STEP", "END STEP", *SUPPORTED)
        if not steps or len(procedures) != 1 or order[:2] != steps + procedures or len(order) != 3:
            raise InvalidInput(
                "The deck needs a *STEP, then one *HEAT TRANSFER, *DYNAMIC or *STATIC, "
                "then *END STEP."
            )
        step = cls(steps[0], procedures[0])
        step.procedure.allow("DIRECT", "SOLVER", "STEADY STATE", "DELTMX", "ALPHA")
        if step.opening.options.get("AMPLITUDE") == "RAMP" and not step.steady:
            raise step.opening.fault(
                "has AMPLITUDE=RAMP, which ties its loads to the length of a run. "
                "Give them an *AMPLITUDE"
            )
        return step

    @property
    def thermal(self) -> bool:
        return self.procedure.keyword == plain("HEAT TRANSFER")

    @property
    def steady(self) -> bool:
        return self.procedure.keyword == "STATIC" or "STEADYSTATE" in self.procedure.options

    @property
    def timing(self) -> tuple[float, float]:
        """The increment and the period."""
        row = [*next(iter(self.procedure.rows()), []), "", ""]
        increment, period = (self.procedure.number(cell or "1") for cell in row[:2])
        return increment, period

    def lasting(self, increments: int, timing: str) -> dict[Card, Card]:
        """Its cards for so many fixed increments."""
        direct = self.procedure.with_options({"DIRECT": "", "DELTMX": None})
        return {
            self.opening: self.opening.with_options({"INC": str(increments + 1), "NAME": None}),
            self.procedure: Card(direct.header, [timing]),
        }
