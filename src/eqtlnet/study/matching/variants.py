"""Matches another file's variants to the genotypes, and harmonises its effects to ``alt``."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices, Mask, offsets_from_sizes
from eqtlnet.errors import InputError, format_exclusion_counts
from eqtlnet.io.chromosomes import match_chromosomes
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.io.gwas.summary_statistics import GwasFile, parse_alleles
from eqtlnet.scan.windows import VariantIndex, encode_loci

_COMPLEMENT = {"A": "T", "T": "A", "C": "G", "G": "C"}
_STATISTIC_COLUMNS = ["beta", "se", "frequency", "n"]
# If positions match more than this fraction of the variants that could match, the files are taken
# to share a genome build, which saves a second pass by id. Chosen by judgement, not tuned.
_SUFFICIENT_MATCH_FRACTION = 0.5


class AlleleAlignment(NamedTuple):
    """How each effect allele relates to the genotypes' alleles.

    Attributes
    ----------
    sign
        1 where the effect allele is ``alt``, -1 where it is ``ref``, and 0 where the two files
        have different alleles.
    is_unambiguous
        False for a palindromic variant (A/T or C/G), whose sign is right only if both files use
        the same strand. Also False where the effect allele or ``alt`` is unknown; the sign is 1.
    """

    sign: Floats
    is_unambiguous: Mask


def align_alleles(
    effect_allele: Array, other_allele: Array, ref: Array, alt: Array
) -> AlleleAlignment:
    """Compare alleles as written and then on the opposite strand. An unknown allele is ""."""
    sign = _effect_sign(effect_allele, other_allele, ref, alt)
    flipped_sign = _effect_sign(_complement(effect_allele), _complement(other_allele), ref, alt)
    sign = np.where(sign == 0, flipped_sign, sign)
    is_unknown = (effect_allele == "") | (alt == "")
    is_palindromic = _complement(ref) == alt
    return AlleleAlignment(np.where(is_unknown, 1, sign), ~is_unknown & ~is_palindromic)


def _effect_sign(effect_allele: Array, other_allele: Array, ref: Array, alt: Array) -> Floats:
    """Return `AlleleAlignment.sign` for one strand. An unknown other allele matches any allele."""
    is_other_unknown = other_allele == ""
    is_alt = (effect_allele == alt) & ((other_allele == ref) | is_other_unknown)
    is_ref = (effect_allele == ref) & ((other_allele == alt) | is_other_unknown)
    return np.select([is_alt, is_ref], [1.0, -1.0], 0.0)


def _complement(alleles: Array) -> Array:
    """Return the base on the opposite strand, or "?" for an allele that is not a single base."""
    return pd.Series(alleles, dtype=object).map(_COMPLEMENT).fillna("?").to_numpy(object)


@dataclass(frozen=True)
class MatchedStatistics:
    """The summary statistics of a GWAS at the genotyped variants."""

    # Indexed by ascending variant index. The columns are beta (of alt), se, frequency, n, and
    # is_sure, which is `AlleleAlignment.is_unambiguous`.
    statistics: pd.DataFrame
    n_dropped: dict[str, int]  # the number of the file's other rows, by reason
    matched_by: str  # what was matched: "position" or "id"


class VariantMatcher:
    """Finds the genotyped variants to which the rows of another file refer."""

    def __init__(
        self, genotypes: Genotypes, index: VariantIndex, chromosome_numbers: Indices
    ) -> None:
        self._genotypes = genotypes
        self._index = index
        self._chromosome_numbers = chromosome_numbers

    def match_gwas(self, file: GwasFile) -> MatchedStatistics:
        """Match a GWAS by position or, where that finds fewer, as on another build, by id."""
        attempts = []
        if file.has_positions:
            attempts.append(self._match_file(file, "position"))
        if file.has_ids and not any(map(self._is_sufficient, attempts)):
            attempts.append(self._match_file(file, "id"))
        best = max(attempts, key=lambda attempt: len(attempt.statistics))
        if best.statistics.empty:
            causes = format_exclusion_counts(best.n_dropped)
            raise InputError(
                f"{file.source}: no variant matches {self._genotypes.source} by position or id "
                f"({causes or 'it has no additive test'})"
            )
        return best

    def match_rows(self, rows: pd.DataFrame, by: str) -> pd.DataFrame:
        """Pair each row with every variant that has its "position", or its "id".

        ``rows`` has effect_allele and other_allele, and either chrom and pos or variant_id.

        Returns
        -------
        A line per pair: the indices ``row`` and ``variant``, and the two fields of their
        `AlleleAlignment` as ``sign`` and ``is_sure``.
        """
        if by == "id":
            row_index, variant_index = self._pairs_by_id(rows)
        else:
            row_index, variant_index = self._pairs_by_position(rows)
        distinct_variants, distinct_index = np.unique(variant_index, return_inverse=True)
        labels = self._genotypes.labels(distinct_variants)
        alignment = align_alleles(
            effect_allele=rows["effect_allele"].to_numpy(object)[row_index],
            other_allele=rows["other_allele"].to_numpy(object)[row_index],
            ref=parse_alleles(labels["ref"].to_pandas())[distinct_index],
            alt=parse_alleles(labels["alt"].to_pandas())[distinct_index],
        )
        return pd.DataFrame(
            {
                "row": row_index,
                "variant": variant_index,
                "sign": alignment.sign,
                "is_sure": alignment.is_unambiguous,
            }
        )

    def _pairs_by_id(self, rows: pd.DataFrame) -> tuple[Indices, Indices]:
        """Return the row index and variant index of each pair that shares an id."""
        ids = pd.DataFrame({"row": range(len(rows)), "id": rows["variant_id"].to_numpy(object)})
        pairs = ids.join(self._variant_by_id, on="id", how="inner")
        return pairs["row"].to_numpy(), pairs["variant"].to_numpy()

    def _pairs_by_position(self, rows: pd.DataFrame) -> tuple[Indices, Indices]:
        """Return the row index and variant index of each pair that shares a locus."""
        codes, labels = pd.factorize(rows["chrom"])
        chromosome_index = match_chromosomes(list(labels), self._genotypes.chromosomes)[codes]
        loci = encode_loci(self._chromosome_numbers[chromosome_index], rows["pos"].to_numpy())
        loci = np.where(chromosome_index < 0, -1, loci)
        # Each row matches a run of the sorted loci. The runs are laid end to end.
        run_starts = self._sorted_loci.searchsorted(loci, "left")
        run_lengths = self._sorted_loci.searchsorted(loci, "right") - run_starts
        row_index = np.arange(len(rows)).repeat(run_lengths)
        run_shifts = run_starts - offsets_from_sizes(run_lengths)[:-1]
        sorted_index = np.arange(len(row_index)) + run_shifts[row_index]
        return row_index, self._index.order[sorted_index]

    @cached_property
    def _sorted_loci(self) -> Indices:
        return self._index.loci[self._index.order]

    @cached_property
    def _variant_by_id(self) -> pd.Series:
        """Each variant's index, labelled by its id."""
        variant_index = np.arange(self._genotypes.n_variants)
        ids = self._genotypes.labels(variant_index)["variant_id"].to_numpy()
        return pd.Series(variant_index, pd.Index(ids, object), name="variant")

    def _is_sufficient(self, matched: MatchedStatistics) -> bool:
        """Tell whether enough of the smaller of the two sets of variants was matched."""
        n_rows = len(matched.statistics) + sum(matched.n_dropped.values())
        n_possible = min(self._genotypes.n_variants, n_rows)
        return len(matched.statistics) > _SUFFICIENT_MATCH_FRACTION * n_possible

    def _require_no_zero_p(self, file: GwasFile, rows: pd.DataFrame, by: str) -> None:
        """Refuse a genotyped variant whose p-value is 0 and that has no standard error.

        Such rows are the strongest hits, and leaving them out would hide the signal.
        """
        zero_p_rows = rows[rows["has_zero_p"]]
        if len(zero_p_rows) and len(self.match_rows(zero_p_rows, by)):
            raise InputError(
                f"{file.source}: has a p-value of 0 with no standard error; give the errors, "
                "z-scores or -log10 p"
            )

    def _match_file(self, file: GwasFile, by: str) -> MatchedStatistics:
        """Match the whole file by one key. A variant that several rows match is dropped."""
        chunks = []
        n_dropped = Counter[str]()
        for rows in file.chunks():
            self._require_no_zero_p(file, rows, by)
            chunks.append(self._match_chunk(rows, by, n_dropped))
        statistics = pd.concat(chunks) if chunks else pd.DataFrame()
        is_repeated = statistics.index.duplicated(keep=False)
        n_dropped["repeated"] += int(is_repeated.sum())
        nonzero_counts = {reason: count for reason, count in n_dropped.items() if count > 0}
        return MatchedStatistics(statistics[~is_repeated].sort_index(), nonzero_counts, by)

    def _match_chunk(self, rows: pd.DataFrame, by: str, n_dropped: Counter[str]) -> pd.DataFrame:
        """Return the statistics of the rows that match, and add the others to ``n_dropped``."""
        has_estimate = np.isfinite(rows["beta"] * rows["se"]) & (rows["se"] > 0)
        rows = rows[has_estimate]
        candidates = self.match_rows(rows, by)
        pairs = candidates[candidates["sign"] != 0]
        n_genotyped = candidates["row"].nunique()
        n_dropped["no_estimate"] += int((~has_estimate).sum())
        n_dropped["not_genotyped"] += len(rows) - n_genotyped
        n_dropped["other_alleles"] += n_genotyped - pairs["row"].nunique()
        statistics = rows[_STATISTIC_COLUMNS].iloc[pairs["row"]]
        statistics = statistics.set_axis(pairs["variant"].to_numpy())
        return statistics.assign(
            beta=statistics["beta"] * pairs["sign"].to_numpy(),
            is_sure=pairs["is_sure"].to_numpy(),
        )
