"""An OpenFOAM case, as it is."""

from romcert_solvers.adapters.openfoam.case import OpenFoam

__all__ = ["OpenFoam"]
