"""Picks the fastest tile at run time."""

from eqtlnet.scan.tiles.instructions import SUPPORTED
from eqtlnet.scan.tiles.processor import BlasTile, ByteTile
from eqtlnet.scan.tiles.rounding import MOST_DONORS
from eqtlnet.scan.tiles.tile import Tile


def choose_tile(n_donors: int) -> Tile:
    if SUPPORTED and n_donors <= MOST_DONORS:
        return ByteTile(SUPPORTED[0].name)
    return BlasTile()
