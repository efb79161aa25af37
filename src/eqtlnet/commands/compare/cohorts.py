"""A cohort is one group of one scan, with its genes, variants and donors matched to the others'."""

from dataclasses import dataclass

from eqtlnet.arrays import Floats, Indices
from eqtlnet.study.matching.genes import strip_ensembl_versions
from eqtlnet.workflow.reopening.stored_study import StoredGene, StoredGroup


@dataclass(frozen=True)
class StudyLink:
    """Translates one study's variants and samples into terms that all the studies share.

    Attributes
    ----------
    variant_indices
        Each variant's common index, which is the same in every study that has the variant.
    allele_signs
        For each variant, 1 if its alt is that of the first study to have it, and otherwise -1.
    donor_indices
        Each genotyped sample's index among the people of all studies.
    """

    variant_indices: Indices
    allele_signs: Floats
    donor_indices: Indices


class Cohort:
    """One group of one scan, whose genes are looked up by their ids without a version.

    Attributes
    ----------
    fitted_genes
        The fitted genes' rows of the genes table, as named tuples. Genes whose ids differ only by
        version are left out, since they cannot be matched.
    cis_genes
        Those of the fitted genes that have cis variants.
    """

    def __init__(self, name: str, group: StoredGroup, link: StudyLink) -> None:
        self.name = name
        self.group = group
        self.link = link
        ids = strip_ensembl_versions(group.fitted_genes["gene_id"])
        genes = zip(ids, group.fitted_genes.itertuples(), ids.duplicated(keep=False), strict=True)
        self.fitted_genes = {gene: row for gene, row, is_ambiguous in genes if not is_ambiguous}
        self.cis_genes = {
            gene: row for gene, row in self.fitted_genes.items() if row.n_variants > 0
        }

    def open_gene(self, unversioned_id: str) -> StoredGene:
        return self.group.open_gene(self.cis_genes[unversioned_id])

    def common_indices(self, gene: StoredGene) -> Indices:
        """Return the common index of each variant in the locus of one of the cohort's genes."""
        return self.link.variant_indices[gene.locus.variants]
