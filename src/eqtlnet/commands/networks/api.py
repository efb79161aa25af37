"""The public functions that make a gene network, and that read one."""

from eqtlnet.commands.declaration import Results, ResultsLike, Topic, command, summary_of
from eqtlnet.commands.networks.options import NetworkMethod, NetworkOptions
from eqtlnet.errors import InputError
from eqtlnet.input_types import GenotypesLike, PathLike, TableLike, TablesLike
from eqtlnet.options import refuse_unused, require_range
from eqtlnet.settings import Scheduler, Settings

# Bases from a TSS to a binding site. A longer reach finds more enhancers, and more sites that are
# near by chance. It was chosen by judgement.
_BINDING_DISTANCE = 10_000


@command(Topic.NETWORKS, summary_of("network"))
def network(
    results: ResultsLike,
    *,
    method: NetworkMethod = "iv",
    fdr: float | None = None,
    bootstrap: int = 0,
    genotypes: GenotypesLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: str | None = None,
    scheduler: Scheduler | None = None,
    quiet: bool = False,
) -> Results:
    """Find which genes regulate which, from the results of map.

    Parameters
    ----------
    results
        The results of map.
    method
        How edges are found: "iv" gives total effects, and "2spls" direct ones. The published
        procedures control no error rate: "airqtl" counts variants in LD as separate evidence, and
        the edges of "signet" can be mere co-expression, through ancestry or any other confounder.
    fdr
        For "iv" and "2spls": keep the edges with a q-value up to this. Default: 0.05.
    bootstrap
        For "2spls" and "signet": how many resamples of the donors give each edge's frequency.
    seed
        Seed of the resamples and folds.

    Returns
    -------
    Results
        With the tables ``edges`` and ``hotspots`` added.

    Examples
    --------
    Find direct effects, and count in how many of five resamples each is found again.

    >>> results = eqtlnet.demo(quiet=True)
    >>> edges = eqtlnet.network(results, method="2spls", bootstrap=5, quiet=True).edges
    >>> steady = edges.query("frequency >= 0.8")[["regulator", "target", "effect", "qvalue"]]
    >>> len(steady) > 0
    True
    """
    options = NetworkOptions.checked(method, fdr, bootstrap, seed)
    settings = Settings(seed=seed, threads=threads, memory=memory, scheduler=scheduler, quiet=quiet)

    from eqtlnet.commands.networks.network import build_network

    return build_network(results, options, genotypes, settings)


@command(Topic.NETWORKS, summary_of("modules"))
def modules(
    results: ResultsLike,
    *,
    tfs: PathLike | list[str] | None = None,
    min_frequency: float = 0,
    greedy: bool = False,
    seed: int = 0,
    quiet: bool = False,
) -> Results:
    """Find a network's components, modules and master regulators.

    Parameters
    ----------
    results
        Results on which network has run.
    tfs
        Transcription factors' ids or names, in a file with one a line.
    min_frequency
        Use only the edges with at least this bootstrap frequency.
    greedy
        Use SIGNET's greedy search for modules, which is slower than Louvain's method.
    seed
        Seed of Louvain's method.

    Returns
    -------
    Results
        With the table ``nodes`` added.

    Examples
    --------
    The master regulator, which has the most targets, has rank 1.

    >>> results = eqtlnet.demo(quiet=True)
    >>> nodes = eqtlnet.modules(results, quiet=True).nodes
    >>> master = nodes.query("rank == 1").iloc[0]
    >>> bool(master["n_targets"] == nodes["n_targets"].max())
    True
    """
    require_range("min_frequency", min_frequency, 0, 1)
    settings = Settings(seed=seed, quiet=quiet)

    from eqtlnet.commands.networks.modules import find_modules

    return find_modules(results, settings, tfs=tfs, min_frequency=min_frequency, greedy=greedy)


@command(Topic.NETWORKS, summary_of("validate"))
def validate(
    results: ResultsLike,
    *,
    string: PathLike | None = None,
    string_names: PathLike | None = None,
    knockdowns: TableLike | None = None,
    binding: TablesLike | None = None,
    distance: int = _BINDING_DISTANCE,
    quiet: bool = False,
) -> Results:
    """Check a network against protein links, knock-downs and binding sites.

    Parameters
    ----------
    results
        Results on which network has run.
    string
        STRING's protein.links file.
    string_names
        STRING's protein.info file, which names its proteins.
    knockdowns
        A table of regulator and target, optionally with effect and qvalue.
    binding
        BED files of binding sites, each named after its regulator.
    distance
        A gene is bound if its TSS is within this many bases of a site.

    Returns
    -------
    Results
        With the tables ``support`` and ``validation`` added.

    Examples
    --------
    The demo's true edges stand in for the genes that responded to knock-downs.

    >>> results = eqtlnet.demo(quiet=True)
    >>> knockdowns = results.path / "demo_inputs" / "true_edges.tsv"
    >>> tests = eqtlnet.validate(results, knockdowns=knockdowns, quiet=True).validation
    >>> set(tests.query("qvalue <= 0.05")["evidence"])
    {'knockdown'}
    """
    require_range("distance", distance, 0, 10**9)
    if string is None and knockdowns is None and binding is None:
        raise InputError("validate needs --string, --knockdowns or --binding")
    refuse_unused("needs --string", string_names=bool(string_names) and string is None)
    refuse_unused("needs --binding", distance=distance != _BINDING_DISTANCE and binding is None)

    from eqtlnet.commands.networks.validate import validate_network

    return validate_network(
        results,
        string=string,
        string_names=string_names,
        knockdowns=knockdowns,
        binding=binding,
        distance=distance,
        quiet=quiet,
    )
