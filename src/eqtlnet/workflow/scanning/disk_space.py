"""How much a scan will write, and a refusal if the disk has no room for it."""

import shutil
from pathlib import Path

from eqtlnet.arrays import evenly_spaced_indices
from eqtlnet.execute.files import size_of
from eqtlnet.results.summary import format_bytes
from eqtlnet.scan.variants import TESTED, VariantFilter
from eqtlnet.settings import InteractionSettings
from eqtlnet.study.design import max_design_width
from eqtlnet.study.study import Study
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.scanning.inputs import GenotypePanel, OpenedInputs

_SAMPLED_VARIANTS = 2000
# As measured. A trans row names its variant anew, and the cis rows of a variant share that.
_CIS_BYTES, _TRANS_BYTES, _STATE_BYTES, _DOMINANCE_BYTES, _GENE_BYTES = 54, 85, 75, 24, 130


def require_disk_space(
    inputs: OpenedInputs, study: Study, genome: GenotypePanel, out: Path, job: Job
) -> dict[str, int]:
    """Return the numbers of pairs and bytes to expect, from an even sample of the variants."""
    settings, count = job.settings, genome.genotypes.n_variants
    sample = evenly_spaced_indices(count, _SAMPLED_VARIANTS)
    dosages, loci = genome.genotypes.dosages(sample), genome.loci(sample)
    keep, placed = VariantFilter(settings.maf, settings.max_missing), inputs.genes["status"] == "ok"
    cis = distant = scores = 0.0
    for group in study.groups:
        genes, donors = (
            (group.quality.gene_status == "ok") & placed.to_numpy(),
            study.donor_indices(group),
        )
        tested = loci[keep.apply(dosages, genome.donor_columns[donors])[2] == TESTED]
        near = genome.windows(settings.window).take(genes).count_cis_genes(tested).sum()
        cis += near * count / len(sample)
        distant += (len(tested) * genes.sum() - near) * count / len(sample)
        scores += genes.sum() * len(donors) * study.model.bytes_per_gene_and_donor
    trans = distant * settings.trans_p * (not settings.cis_only)
    size = (
        cis * _CIS_BYTES
        + trans * _TRANS_BYTES
        + (cis + trans) * _DOMINANCE_BYTES * settings.dominance
    )
    if isinstance(settings, InteractionSettings):
        roster = study.metadata
        rows = max_design_width(roster.cell_covariates[roster.state_names])
        cis = placed.sum() * len(study.groups) if settings.method == "nathan" else cis
        cis, trans = len(inputs.pairs[1]) if inputs.pairs else cis, trans * settings.trans
        size, scores = (
            (cis + trans) * rows * _STATE_BYTES,
            len(roster.group_index) * (8 * rows + 20),
        )
    size += scores + _GENE_BYTES * len(placed) * len(study.groups)
    # Trans pairs and scores are also held as parts until the run ends.
    needed, free = size + trans * _TRANS_BYTES + scores - size_of(out), shutil.disk_usage(out).free
    if needed > free and not settings.dry_run:
        raise OSError(
            f"the results would take about {format_bytes(needed)}, and their disk has "
            f"{format_bytes(free)} "
            "free; choose another --out, or a smaller --window or --trans-p"
        )
    return {"cis_pairs": int(cis), "trans_pairs": int(trans), "bytes": int(size)}
