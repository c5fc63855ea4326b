"""Interchangeable ways to do the three jobs, each named by a spec."""

from simcore.strategies.base import Strategy
from simcore.strategies.default_plan import Search
from simcore.strategies.specs import expand, parse, registry
from simcore.strategies.tiled import TiledStrategy

__all__ = ["Search", "Strategy", "TiledStrategy", "expand", "parse", "registry"]
