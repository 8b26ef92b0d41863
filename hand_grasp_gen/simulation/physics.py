"""What differs from one real lift to the next."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Physics:
    friction: float = 0.8
    """Between the hand and whatever it touches."""
    mass_factor: float = 1.0
    """On every object's mass."""
    stiffness: float = 1.0
    """A factor on the finger servos' gains and greatest torques."""
    closing: float = 1.0
    """A factor on how far the fingers are told to squeeze past the grasp."""

    @classmethod
    def varied(cls, rng: np.random.Generator) -> "Physics":
        """Friction from 0.55 to 1.1, masses from 0.7 to 1.4, stiffness from 0.7 to 1.4, closing from 0.8 to 1.25."""
        low, high = np.log([[0.55, 0.7, 0.7, 0.8], [1.1, 1.4, 1.4, 1.25]])
        return cls(*np.exp(rng.uniform(low, high)).tolist())


NOMINAL = Physics()
