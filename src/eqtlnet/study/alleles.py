"""Matches another file's variants to the genotypes', and turns its effects to the allele alt."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices, Mask, offsets_of
from eqtlnet.errors import InputError, counted_causes
from eqtlnet.io.chromosomes import same_chromosomes
from eqtlnet.io.genotypes.source import Genotypes
from eqtlnet.io.gwas import GwasFile, plain_alleles
from eqtlnet.scan.windows import VariantIndex, loci_of

_OTHER_STRAND = {"A": "T", "T": "A", "C": "G", "G": "C"}
_NUMBERS = ["beta", "se", "frequency", "n"]
_ENOUGH_BY_POSITION = 0.5


def orientation(effect: Array, other: Array, ref: Array, alt: Array) -> tuple[Floats, Mask]:
    """Return 1 where the effect allele is alt, -1 where it is ref, and 0 where the alleles differ.

    The other strand is tried too, so for A/T and C/G the sign is only as good as the strands.
    Second comes whether it is sure. An allele that is "" fits any.
    """

    def fits(first: Array, second: Array) -> Floats:
        same = (first == alt) & ((second == ref) | (second == ""))
        return same * 1.0 - (~same & (first == ref) & ((second == alt) | (second == "")))

    def turned(alleles: Array) -> Array:
        return pd.Series(alleles, dtype=object).map(_OTHER_STRAND).fillna("?").to_numpy(object)

    sign, is_blind = fits(effect, other), (effect == "") | (alt == "")
    sign = np.where(sign == 0, fits(turned(effect), turned(other)), sign)
    return np.where(is_blind, 1, sign), ~is_blind & (turned(ref) != alt)


@dataclass(frozen=True)
class Matched:
    """``rows`` are labelled by ascending variant numbers. ``dropped`` counts the rest by cause."""

    rows: pd.DataFrame
    dropped: dict[str, int]
    by: str


class VariantMatcher:
    def __init__(
        self, genotypes: Genotypes, index: VariantIndex, chromosome_numbers: Indices
    ) -> None:
        self._genotypes, self._index, self._numbers = genotypes, index, chromosome_numbers

    def statistics(self, file: GwasFile) -> Matched:
        """Match by position or, where that finds fewer, as on another genome build, by id."""
        found = [self._match(file, "position")] if file.has_positions else []
        if file.has_ids and not (found and self._is_enough(found[0])):
            found.append(self._match(file, "id"))
        best = max(found, key=lambda each: len(each.rows))
        if best.rows.empty:
            causes = counted_causes(best.dropped)
            raise InputError(
                f"{file.source}: no variant matches {self._genotypes.source} by position or id "
                f"({causes or 'it has no additive test'})"
            )
        return best

    def pairs(self, rows: pd.DataFrame, by: str) -> pd.DataFrame:
        """Return each ``row`` and ``variant`` whose places or ids fit, and their `orientation`.

        ``rows`` has chrom and pos or variant_id, effect_allele and other_allele.
        """
        if by == "id":
            pairs = pd.DataFrame(
                {"row": range(len(rows)), "id": rows["variant_id"].to_numpy(object)}
            )
            pairs = pairs.join(self._by_id, on="id", how="inner")
            row, variant = pairs["row"].to_numpy(), pairs["variant"].to_numpy()
        else:
            codes, labels = pd.factorize(rows["chrom"])
            place = same_chromosomes(list(labels), self._genotypes.chromosomes)[codes]
            loci = np.where(place < 0, -1, loci_of(self._numbers[place], rows["pos"].to_numpy()))
            first, last = (self._sorted.searchsorted(loci, side) for side in ("left", "right"))
            row = np.arange(len(rows)).repeat(last - first)
            variant = self._index.order[
                np.arange(len(row)) + (first - offsets_of(last - first)[:-1])[row]
            ]
        distinct, place = np.unique(variant, return_inverse=True)
        labels = self._genotypes.labels(distinct)
        ref, alt = (plain_alleles(labels[name].to_pandas())[place] for name in ("ref", "alt"))
        effect, other = (
            rows[name].to_numpy(object)[row] for name in ("effect_allele", "other_allele")
        )
        sign, is_sure = orientation(effect, other, ref, alt)
        return pd.DataFrame({"row": row, "variant": variant, "sign": sign, "is_sure": is_sure})

    @cached_property
    def _sorted(self) -> Indices:
        return self._index.loci[self._index.order]

    @cached_property
    def _by_id(self) -> pd.Series:
        numbers = np.arange(self._genotypes.n_variants)
        ids = self._genotypes.labels(numbers)["variant_id"].to_numpy()
        return pd.Series(numbers, pd.Index(ids, object), name="variant")

    def _is_enough(self, found: Matched) -> bool:
        most = min(self._genotypes.n_variants, len(found.rows) + sum(found.dropped.values()))
        return len(found.rows) > _ENOUGH_BY_POSITION * most

    def _require_no_zero_p(self, file: GwasFile, rows: pd.DataFrame, by: str) -> None:
        """Such rows are the strongest hits, and leaving them out would hide the signal."""
        if len(rows) and len(self.pairs(rows, by)):
            raise InputError(
                f"{file.source}: has a p-value of 0 with no standard error; give the errors, "
                "z-scores or -log10 p"
            )

    def _match(self, file: GwasFile, by: str) -> Matched:
        parts, dropped = [], Counter[str]()
        for rows in file.chunks():
            self._require_no_zero_p(file, rows[rows["has_zero_p"]], by)
            usable = np.isfinite(rows["beta"] * rows["se"]) & (rows["se"] > 0)
            rows = rows[usable]
            near = self.pairs(rows, by)
            pairs = near[near["sign"] != 0]
            dropped["no_estimate"] += int((~usable).sum())
            dropped["not_genotyped"] += len(rows) - near["row"].nunique()
            dropped["other_alleles"] += near["row"].nunique() - pairs["row"].nunique()
            own = rows[_NUMBERS].iloc[pairs["row"]].set_axis(pairs["variant"].to_numpy())
            parts.append(
                own.assign(
                    beta=own["beta"] * pairs["sign"].to_numpy(), is_sure=pairs["is_sure"].to_numpy()
                )
            )
        found = pd.concat(parts) if parts else pd.DataFrame()
        repeated = found.index.duplicated(keep=False)
        dropped["repeated"] += int(repeated.sum())
        return Matched(found[~repeated].sort_index(), dict(+dropped), by)
