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
    """
    settings = Settings(seed=seed, threads=threads, memory=memory, overwrite=overwrite, quiet=quiet)
    scans = results if isinstance(results, list) else [results]

    from eqtlnet.commands.compare.compare import compare_scans

    return compare_scans(scans, out, settings, groups=groups, genotypes=genotypes)
