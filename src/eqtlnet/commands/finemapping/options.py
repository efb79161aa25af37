"""The options of `finemap`, whose defaults `run` uses too, and those of `coloc`."""

from dataclasses import dataclass
from typing import Any, Literal

from eqtlnet.errors import InputError
from eqtlnet.input_types import Names
from eqtlnet.options import require_range

FinemapMethod = Literal["posterior", "l0l1"]
SizeRule = Literal["ebic", "cv"]
GeneRegion = Literal["tss", "body"]

# The gene-level p-value up to which a gene has evidence of an eQTL, even if it is no eGene. It is
# the default of --max-p, and picks the genes that the prior's pilot is drawn from. Whatever --max-p
# is, the Bayesian method selects no variant in a gene without evidence. A higher value recovers
# more weak eQTLs, but that fraction of the null genes passes too. No fit or source is recorded for
# the value, so take it as judgement.
MAX_FINEMAPPED_PVALUE = 0.04


@dataclass(frozen=True, kw_only=True)
class FinemapOptions:
    """What decides the result of `eqtlnet.finemap`, whose docstring describes each field."""

    method: FinemapMethod = "posterior"
    max_p: float = MAX_FINEMAPPED_PVALUE
    region: GeneRegion = "tss"
    window: int | None = None
    given: Names | None = None
    size: SizeRule = "ebic"
    penalties: tuple[float, float] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        """Refuse values out of range, and a rule for the size that cannot apply."""
        require_range("max_p", self.max_p, 0, 1)
        for penalty in self.penalties or ():
            require_range("penalties", penalty, 0, 1)
        has_size_rule = self.size != FinemapOptions.size
        if (self.penalties or has_size_rule) and self.method != "l0l1":
            raise InputError("--size and --penalties are for --method l0l1")
        if self.penalties and has_size_rule:
            raise InputError("--penalties are two numbers, λ and γ, and take the place of --size")

    def as_recorded(self) -> dict[str, Any]:
        """Return the options as ``run.json`` has them, except that a default window is None."""
        recorded: dict[str, Any] = {
            "method": self.method,
            "max_p": self.max_p,
            "region": self.region,
            "given": self.given,
            "seed": self.seed,
        }
        if self.method == "l0l1":
            recorded["size"] = self.penalties or self.size
        recorded["window"] = self.window
        return recorded


@dataclass(frozen=True, kw_only=True)
class ColocOptions:
    """What decides the result of `eqtlnet.coloc`, whose docstring describes each field."""

    case_control: bool = False
    trait_sd: float | None = None
    p12: float = 1e-5  # the default of R's coloc (Giambartolomei et al. 2014)
    r2: float = 0.5  # as in Nathan et al. (2022)

    def __post_init__(self) -> None:
        """Refuse values out of range."""
        require_range("p12", self.p12, 1e-12, 1e-4)
        require_range("r2", self.r2, 0.01, 1)
        if self.trait_sd is not None:
            require_range("trait_sd", self.trait_sd, 1e-12, 1e12)
