"""What each later step adds to ``run.json``: its options, and counts of what it found."""

from typing import Any, NotRequired, TypedDict


class _ReadsGenotypes(TypedDict):
    """What the entry of a step that reads genotypes has."""

    seconds: dict[str, float]
    # The fingerprints of the files that it read; None for an object.
    genotypes: NotRequired[list[Any] | None]


class SelectionCounts(TypedDict):
    """What fine-mapping found in one group."""

    n_genes: int
    n_sets: int
    n_selected: int
    cutoff: float | None  # the PIP from which a variant is selected
    prior: NotRequired[dict[str, float]]


class FinemapRecord(_ReadsGenotypes):
    """The entry of `finemap`."""

    method: str
    max_p: float
    region: str
    given: str | list[str] | None
    seed: int
    size: NotRequired[str | list[float]]
    window: int
    groups: dict[str, SelectionCounts]


class SignalCounts(TypedDict):
    """The independent signals of one group."""

    level: float  # the gene-level p-value that a further signal must reach
    n_genes: int
    n_signals: int
    n_with_several: int


class SignalsRecord(_ReadsGenotypes):
    """The entry of `signals`."""

    given: str | list[str] | None
    groups: dict[str, SignalCounts]


class TraitRecord(TypedDict):
    """How one trait's summary statistics matched the study's variants."""

    matched_by: str
    n_matched: int
    dropped: dict[str, int]
    trait_sd: float | None


class ColocCounts(TypedDict):
    """The signals of one group, and its genes that share one with a trait."""

    n_signals: int
    n_colocalised_genes: int
    n_overlapping_genes: int


class ColocRecord(_ReadsGenotypes):
    """The entry of `coloc`."""

    p12: float
    r2: float
    traits: dict[str, TraitRecord]
    n_unknown_hits: int
    groups: dict[str, ColocCounts]


class EnrichRecord(TypedDict):
    """The entry of `enrich`, for variants."""

    min_pip: float
    permutations: int
    seed: int
    n_loci: int
    n_annotations: int
    n_enriched_annotations: int
    n_motifs: int
    n_enriched_motifs: int


class GeneSetsRecord(TypedDict):
    """The entry of `enrich`, for gene sets."""

    n_sets: int
    n_lists: int  # that are enriched in some set


class NetworkCounts(TypedDict):
    """The network of one group. The keys that are not required depend on the method."""

    n_tests: NotRequired[int]
    n_unexplained: NotRequired[int]
    n_instruments: int  # genes that have one
    n_with_several: NotRequired[int]
    by_frequency: NotRequired[dict[str, dict[str, int]]]
    n_edges: int
    n_regulators: int
    top_regulators: list[tuple[str, int]]
    n_targets: int
    n_hotspots: int


class NetworkRecord(_ReadsGenotypes):
    """The entry of `network`."""

    method: str
    fdr: float | None
    bootstrap: int
    seed: int
    groups: dict[str, NetworkCounts]


class ModuleCounts(TypedDict):
    """The components and modules of one group's network."""

    n_components: int
    n_modules: int
    n_genes: int
    modularity: float | None


class ModulesRecord(TypedDict):
    """The entry of `modules`."""

    min_frequency: float
    greedy: bool
    seed: int
    groups: dict[str, ModuleCounts]


class ValidateRecord(TypedDict):
    """The entry of `validate`."""

    distance: int
    n_edges: int
    n_supported: int | None  # None without STRING
    n_tests: int
    n_passing: int


class PatternsRecord(TypedDict):
    """The entry of `patterns`."""

    min_states: int
    resolution: float
    seed: int
    n_genes: int
    n_patterns: int


class CheckRecord(TypedDict):
    """One check of `calibrate`: the fractions of null p-values under 0.05 and 0.001."""

    n_tests: int
    shares: list[float]
    errors: list[float]
    verdict: str
    seed: int


class LaterSteps(TypedDict, total=False):
    """The later steps' entries, by their keys. A step that has not run has none."""

    finemap: FinemapRecord
    signals: SignalsRecord
    coloc: ColocRecord
    enrich: EnrichRecord
    gene_sets: GeneSetsRecord
    network: NetworkRecord
    modules: ModulesRecord
    validate: ValidateRecord
    patterns: PatternsRecord
    calibration: dict[str, CheckRecord]
