"""The public function that compares groups or studies."""

from eqtlnet.commands.declaration import Results, ResultsLike, Topic, command, summary_of
from eqtlnet.input_types import GenotypesLike, PathLike
from eqtlnet.settings import Settings


@command(Topic.COMPARING, summary_of())
def compare(
    results: ResultsLike | list[ResultsLike],
    *,
    out: PathLike | None = None,
    groups: list[str] | None = None,
    genotypes: list[GenotypesLike | None] | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Results:
    """Compare and pool the groups of one or several scans, into a new results folder.

    Parameters
    ----------
    results
        The results of one or several runs of map.
    out
        The folder to write. Python does not need one: a temporary folder then lasts as long as
        the returned object.
    groups
        The groups to use. Default: all.
    genotypes
        The genotypes of each scan, if they have moved.
    seed
        Seed of the fine-mapping.
    overwrite
        Replace an earlier comparison of other scans.

    Returns
    -------
    Results
        With the tables ``genes``, ``pooled``, ``credible_sets``, ``agreement``, ``anova``,
        ``edge_agreement`` and ``edge_differences``.

    Examples
    --------
    Two made-up studies, in each of which the first of 20 variants raises a gene's expression:

    >>> import numpy as np
    >>> import pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> genes = pd.DataFrame({"gene_id": ["gene1"], "chrom": ["1"], "tss": [1000]})
    >>> variants = pd.DataFrame({"variant_id": [f"snp{k}" for k in range(20)], "chrom": "1"})
    >>> variants = variants.assign(pos=range(100, 2100, 100), ref="A", alt="G")
    >>> scans = []
    >>> for study in ("north", "south"):
    ...     donors = [f"{study}{k}" for k in range(100)]
    ...     dosages = pd.DataFrame(rng.binomial(2, 0.3, (20, 100)), columns=donors)
    ...     expression = (dosages[:1] + rng.normal(size=100)).set_axis(["gene1"])
    ...     genotypes = variants.join(dosages)
    ...     scans.append(eqtlnet.map(expression, genotypes, genes, out=study, quiet=True))
    >>> comparison = eqtlnet.compare(scans, quiet=True)
    >>> comparison.credible_sets["variant_id"].tolist()
    ['snp0']
    """
    settings = Settings(seed=seed, threads=threads, memory=memory, overwrite=overwrite, quiet=quiet)
    scans = results if isinstance(results, list) else [results]

    from eqtlnet.commands.compare.compare import compare_scans

    return compare_scans(scans, out, settings, groups=groups, genotypes=genotypes)
