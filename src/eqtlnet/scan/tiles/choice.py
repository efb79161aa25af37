"""Picks the fastest tile at run time."""

from eqtlnet.errors import InputError
from eqtlnet.scan.tiles.instructions import SUPPORTED
from eqtlnet.scan.tiles.processor import BlasTile, ByteTile
from eqtlnet.scan.tiles.rounding import MOST_DONORS
from eqtlnet.scan.tiles.tile import Tile


def choose_tile(device: str, n_donors: int) -> Tile:
    if device != "cpu":
        return _gpu_tile(device, n_donors)
    if SUPPORTED and n_donors <= MOST_DONORS:
        return ByteTile(SUPPORTED[0].name)
    return BlasTile()


def _gpu_tile(device: str, n_donors: int) -> Tile:
    try:
        import torch
    except ImportError as error:
        raise InputError(
            f'--device {device} needs PyTorch; install the extra with: pip install ".[gpu]"'
        ) from error
    from eqtlnet.scan.tiles.gpu import TorchTile

    if int(device.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise InputError(f"--device {device}: PyTorch finds no such GPU")
    if n_donors > MOST_DONORS:
        raise InputError(f"--device {device} takes at most {MOST_DONORS:,} donors")
    try:
        tile = TorchTile(device)
        is_right = tile.multiplies_correctly()
    except (RuntimeError, AssertionError) as error:  # as from a driver too old, or a busy card
        cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise InputError(f"--device {device}: PyTorch cannot use this GPU ({cause})") from error
    if not is_right:
        raise InputError(f"--device {device}: this GPU gave a wrong product; use --device cpu")
    return tile
