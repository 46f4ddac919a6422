"""How much a cut across a rectangular section softens a beam."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spanwatch.errors import SettingError
from spanwatch.mechanics.beam import Hinge

# A fit to the energy released by an edge crack in bending, in rising powers of depth over height.
_CRACK = (5.93, -19.69, 37.14, -35.84, 13.12)
_RELATIVE_DEPTHS = np.linspace(0, 0.98, 981)
# Published fits disagree on a crack over half the height deep: some give only about this share of `_CRACK`.
_STIFFEST_CRACK = 0.75
_WIDEST_CUT = 0.35  # of the height


@dataclass(frozen=True)
class SawCut:
    """An open cut across the beam's whole width. `width_mm` runs along the beam; 0 is a crack."""

    position_m: float
    depth_mm: float
    width_mm: float = 6.0

    def hinge(self, height_m: float) -> Hinge:
        if not 0 <= self.depth_mm < 1000 * height_m:
            raise SettingError(
                f"A cut {self.depth_mm:g} mm deep does not fit a beam {1000 * height_m:g} mm high; "
                "give a depth from 0 to less than the height."
            )
        if not self.width_mm >= 0:
            raise SettingError(f"A cut cannot be {self.width_mm:g} mm wide; give a width_mm of 0 or more.")
        return Hinge(
            self.position_m, float(cut_flexibility_m(self.depth_mm, height_m, width_mm=self.width_mm))
        )


def cut_flexibility_m(depth_mm: ArrayLike, height_m: float, *, width_mm: float = 0.0) -> np.ndarray:
    """The `Hinge.flexibility_m` of cuts of these depths, in their shape.

    It adds two terms: the material beside the cut that no longer carries stress, as for an edge crack in
    fracture mechanics, and the thinner section over the cut's own width.
    """
    relative = np.asarray(depth_mm) / (1000 * height_m)
    crack = (
        2 * height_m * (relative / (1 - relative)) ** 2 * np.polynomial.polynomial.polyval(relative, _CRACK)
    )
    return crack + width_mm / 1000 * ((1 - relative) ** -3 - 1)


def cut_depth_mm(flexibility_m: ArrayLike, height_m: float, *, width_mm: float = 0.0) -> np.ndarray:
    """The inverse of `cut_flexibility_m`, up to 98% of the height."""
    depths_mm = 1000 * height_m * _RELATIVE_DEPTHS
    known = cut_flexibility_m(depths_mm, height_m, width_mm=width_mm)
    return np.interp(np.sqrt(np.maximum(flexibility_m, 0)), np.sqrt(known), depths_mm)


def cut_depth_range_mm(flexibility_m: ArrayLike, height_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest depths that give these flexibilities, for a cut of unknown width and law.

    The softest law is a wide cut with both terms of `cut_flexibility_m`, and the stiffest is either alone.
    """
    widest_m, flexibility_m = _WIDEST_CUT * height_m, np.asarray(flexibility_m)
    as_crack = cut_depth_mm(flexibility_m / _STIFFEST_CRACK, height_m)
    as_slot = 1000 * height_m * (1 - (1 + flexibility_m / widest_m) ** (-1 / 3))
    return cut_depth_mm(flexibility_m, height_m, width_mm=1000 * widest_m), np.maximum(as_crack, as_slot)
