"""What the lessons import. Each lesson's checks are in a module of their own."""

from kmlib.exercises import choosing_k, lloyd, online, scaling, seeding  # noqa: F401
from kmlib.exercises.checking import check

__all__ = ["check"]
