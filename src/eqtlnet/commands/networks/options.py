"""The options of a network, which ``network`` and ``run`` both take."""

from dataclasses import dataclass
from typing import Literal

from eqtlnet.errors import InputError
from eqtlnet.options import refuse_unused, require_range
from eqtlnet.settings import REPORTED_FDR

NetworkMethod = Literal["iv", "2spls", "airqtl", "signet"]

_MAX_RESAMPLES = 10_000


@dataclass(frozen=True)
class NetworkOptions:
    """The options as ``run.json`` records them; ``fdr`` is None for the published methods."""

    method: NetworkMethod
    fdr: float | None
    bootstrap: int
    seed: int

    @classmethod
    def checked(
        cls, method: NetworkMethod, fdr: float | None, bootstrap: int, seed: int
    ) -> "NetworkOptions":
        """Return the options that a user gave, with the default FDR where one applies."""
        if method not in ("iv", "2spls"):
            reason = f"cannot apply, as --method {method} controls no error rate"
            refuse_unused(reason, fdr=fdr is not None)
        elif fdr is None:
            fdr = REPORTED_FDR
        else:
            require_range("fdr", fdr, 1e-300, 1)
        require_range("bootstrap", bootstrap, 0, _MAX_RESAMPLES)
        if bootstrap and method not in ("2spls", "signet"):
            raise InputError("--bootstrap is for --method 2spls or signet")
        return cls(method, fdr, bootstrap, seed)
