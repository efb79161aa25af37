"""Picks the fastest backend for the device at run time."""

from eqtlnet.errors import InputError
from eqtlnet.scan.backends.cpu import BlasBackend, ByteBackend
from eqtlnet.scan.backends.instructions import SUPPORTED_ISAS
from eqtlnet.scan.backends.interface import ProductBackend
from eqtlnet.scan.backends.rounding import MAX_BYTE_DONORS


def choose_backend(device: str, n_donors: int) -> ProductBackend:
    """Return the backend for ``--device``, which is ``cpu`` or PyTorch's name for a GPU."""
    if device != "cpu":
        return _gpu_backend(device, n_donors)
    if SUPPORTED_ISAS and n_donors <= MAX_BYTE_DONORS:
        return ByteBackend(SUPPORTED_ISAS[0].name)
    return BlasBackend()


def _gpu_backend(device: str, n_donors: int) -> ProductBackend:
    """Return the GPU's backend after a trial product, so that a fault shows before any work."""
    try:
        import torch
    except ImportError as error:
        raise InputError(
            f'--device {device} needs PyTorch; install the extra with: pip install ".[gpu]"'
        ) from error
    from eqtlnet.scan.backends.gpu import TorchBackend

    gpu_index = int(device.partition(":")[2] or 0)
    if gpu_index >= torch.cuda.device_count():
        raise InputError(f"--device {device}: PyTorch finds no such GPU")
    if n_donors > MAX_BYTE_DONORS:
        raise InputError(f"--device {device} takes at most {MAX_BYTE_DONORS:,} donors")
    try:
        backend = TorchBackend(device)
        is_correct = backend.multiplies_correctly()
    except (RuntimeError, AssertionError) as error:  # as from a driver too old, or a busy card
        lines = str(error).splitlines()
        cause = lines[0] if lines else type(error).__name__
        raise InputError(
            f"--device {device}: PyTorch cannot use this GPU ({cause[:200]})"
        ) from error
    if not is_correct:
        raise InputError(f"--device {device}: this GPU gave a wrong product; use --device cpu")
    return backend
