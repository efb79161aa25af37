"""The options of fine-mapping, whose defaults ``run`` uses too."""

from dataclasses import dataclass
from typing import Any, Literal

from eqtlnet.errors import InputError
from eqtlnet.input_types import Names
from eqtlnet.options import require_range

FinemapMethod = Literal["posterior", "l0l1"]
SizeRule = Literal["ebic", "cv"]
GeneRegion = Literal["tss", "body"]

MAX_FINEMAPPED_PVALUE = 0.04  # the gene-level p-value up to which a gene is worth fine-mapping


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
        require_range("max_p", self.max_p, 0, 1)
        for penalty in self.penalties or ():
            require_range("penalties", penalty, 0, 1)
        has_size_rule = self.size != FinemapOptions.size
        if (self.penalties or has_size_rule) and self.method != "l0l1":
            raise InputError("--size and --penalties are for --method l0l1")
        if self.penalties and has_size_rule:
            raise InputError("--penalties are two numbers, λ and γ, and take the place of --size")

    def as_recorded(self) -> dict[str, Any]:
        """Return the options as ``run.json`` has them, where the window is always a number."""
        recorded: dict[str, Any] = {
            "method": self.method,
            "max_p": self.max_p,
            "region": self.region,
            "given": self.given,
            "seed": self.seed,
        }
        if self.method == "l0l1":
            recorded["size"] = self.penalties or self.size
        return recorded | {"window": self.window}
