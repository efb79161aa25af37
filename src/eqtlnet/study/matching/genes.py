"""Gives each measured gene its position, and matches chromosome labels between files."""

import re

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices, Mask
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.io.chromosomes import harmonise_chromosomes
from eqtlnet.io.genes import NO_STRAND
from eqtlnet.scan.windows import encode_loci

_POSITION_COLUMNS = ["chrom", "start", "end", "strand", "tss"]
_HUMAN_CHROMOSOME = re.compile(r"1?\d|2[0-2]|X|Y|MT")


def annotate_genes(gene_ids: pd.Index, annotation: pd.DataFrame, source: str) -> pd.DataFrame:
    """Look up the measured genes in an annotation.

    Returns
    -------
    A row for each of ``gene_ids``, with the annotation's columns and ``status``, which is "ok" or
    the reason why the gene cannot be tested.
    """
    annotation_row, is_ambiguous = _find_annotation_rows(gene_ids, annotation)
    if (annotation_row < 0).all():
        raise InputError(
            f"{source}: none of its genes ({quote_examples(annotation['gene_id'])}) is in the "
            "expression "
            f"({quote_examples(gene_ids)})"
        )
    nullable_types = dict.fromkeys(["start", "end", "tss"], "Int64")
    genes = annotation.astype(nullable_types).reindex(annotation_row)
    failures = {  # the first that applies becomes the status
        "duplicate_id": gene_ids.duplicated(keep=False),
        "ambiguous_position": is_ambiguous,
        "no_position": annotation_row < 0,
    }
    status = np.select(list(failures.values()), list(failures), "ok").astype(object)
    return genes.reset_index(drop=True).assign(gene_id=gene_ids, status=status)


def _find_annotation_rows(gene_ids: pd.Index, annotation: pd.DataFrame) -> tuple[Indices, Mask]:
    """Find each gene by its id, then by its id without the version, and then by its name.

    Returns
    -------
    annotation_row
        (genes,) the gene's row, or -1 if it has none or is ambiguous.
    is_ambiguous
        (genes,) whether the first key that matches has several different positions.
    """
    annotation_row = np.full(len(gene_ids), -1)
    is_ambiguous = np.zeros(len(gene_ids), bool)
    for annotation_keys, gene_keys in (
        (annotation["gene_id"], gene_ids),
        (strip_ensembl_versions(annotation["gene_id"]), strip_ensembl_versions(gene_ids)),
        (annotation["gene_name"], gene_ids),
    ):
        is_unresolved = (annotation_row < 0) & ~is_ambiguous
        if not is_unresolved.any():
            break
        keys = annotation[_POSITION_COLUMNS].assign(key=annotation_keys).drop_duplicates()["key"]
        is_repeated = keys.duplicated(keep=False)
        row_by_key = pd.Series(keys.index[~is_repeated], keys[~is_repeated].to_numpy())
        matched_row = row_by_key.reindex(gene_keys).fillna(-1).to_numpy(int)
        annotation_row[is_unresolved] = matched_row[is_unresolved]
        is_ambiguous |= is_unresolved & gene_keys.isin(keys[is_repeated])
    return annotation_row, is_ambiguous


def tss_loci(genes: pd.DataFrame, chromosome_numbers: Indices) -> tuple[Indices, Indices]:
    """Return the first and the last locus at which each gene's transcription can start.

    Both are its TSS, unless the gene has no strand: then they are its two ends.
    """
    first_position = genes["tss"].fillna(0).to_numpy(np.int64)
    end_position = genes["end"].fillna(0).to_numpy(np.int64)
    last_position = np.where(genes["strand"].isin([NO_STRAND]), end_position, first_position)
    return encode_loci(chromosome_numbers, first_position), encode_loci(
        chromosome_numbers, last_position
    )


def strip_ensembl_versions(ids: pd.Series | pd.Index) -> pd.Index:
    """Strip the version from Ensembl ids, such as the ".12" of ENSG00000139618.12."""
    return pd.Index(ids).str.replace(r"^(ENS[A-Z]*\d+)\.\d+$", r"\1", regex=True)


def number_chromosomes(
    variant_labels: list[str], gene_chromosomes: pd.Series, *, source: str, needs_cis: bool
) -> tuple[Indices, Indices]:
    """Give the chromosomes of variants and of genes one numbering.

    Spellings are reconciled, so that 1 is chr1, M is MT and, in PLINK, 23 is X.

    Returns
    -------
    variant_numbers
        The number of each of the genotypes' chromosome labels, ``variant_labels``.
    gene_numbers
        (genes,) the number of each gene's chromosome, or 0 if it has none.
    """
    gene_labels = gene_chromosomes.dropna().unique()
    variant_names, gene_names = harmonise_chromosomes(variant_labels, list(gene_labels))
    all_names = sorted({*variant_names, *gene_names})
    # Disjoint sets of human chromosomes make a trans study; other disjoint labels are a mistake.
    is_human = all(_HUMAN_CHROMOSOME.fullmatch(name) for name in all_names)
    if set(variant_names).isdisjoint(gene_names) and (needs_cis or not is_human):
        raise InputError(
            f"{source}: none of its chromosomes ({quote_examples(variant_labels, 5)}) is one of "
            "the "
            f"genes' ({quote_examples(gene_labels, 5)})"
        )
    number_by_name = {name: number for number, name in enumerate(all_names)}
    number_by_gene_label = {
        label: number_by_name[name] for label, name in zip(gene_labels, gene_names, strict=True)
    }
    variant_numbers = np.array([number_by_name[name] for name in variant_names])
    gene_numbers = gene_chromosomes.map(number_by_gene_label).fillna(0).to_numpy(int)
    return variant_numbers, gene_numbers
