"""Learning rates that change at every step, and stretch with the length of the run."""

import math
from dataclasses import dataclass
from typing import Literal

from visionfeed.errors import require, require_probability


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A warm-up and a decay of the learning rate, over however many steps the Trainer will take.

    Args:
        decay: poly is (1 - progress) ** power; cosine falls to 0; steps multiplies by gamma at each milestone.
        power: The exponent of poly.
        milestones: The shares of the run at which steps lowers the rate.
        gamma: The factor at each milestone.
        warmup: The share of the run over which the rate rises to its full value.
        warmup_from: The share of the full value at which the warm-up starts.
    """

    decay: Literal["poly", "cosine", "steps"] = "cosine"
    power: float = 0.9
    milestones: tuple[float, ...] = ()
    gamma: float = 0.1
    warmup: float = 0.0
    warmup_from: float = 0.1

    def __post_init__(self) -> None:
        require(all(0 < it < 1 for it in self.milestones), "milestones", self.milestones, "shares between 0 and 1")
        require_probability("warmup", self.warmup)
        require_probability("warmup_from", self.warmup_from)

    def factor(self, progress: float) -> float:
        """What the optimiser's rate is multiplied by, when this share of the run is done."""
        progress = min(progress, 1)
        decays = {
            "poly": math.pow(1 - progress, self.power),
            "cosine": (1 + math.cos(math.pi * progress)) / 2,
            "steps": self.gamma ** sum(progress >= milestone for milestone in self.milestones),
        }
        warmed = progress / self.warmup if progress < self.warmup else 1
        return decays[self.decay] * (self.warmup_from + (1 - self.warmup_from) * warmed)
