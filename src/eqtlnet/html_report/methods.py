"""Writes a paragraph of methods, which a user can paste into a paper, from ``run.json``."""

import re
from typing import NamedTuple

from eqtlnet.html_report.render import read_asset
from eqtlnet.html_report.study_summary import analysed_group_records
from eqtlnet.models.registry import MODELS
from eqtlnet.results.record import GroupRecord, ScanRecord
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import FinemapRecord, NetworkRecord
from eqtlnet.settings import InteractionSettings, Settings
from eqtlnet.study.study import DEPTH_COVARIATE, SEX_COVARIATE

_NORMALISATIONS = {
    "normalisr": "expression normalised by Normalisr (Wang 2021)",
    "logcpm": "log2 counts per million",
    "tmm": "log2 counts per million with TMM factors (Robinson and Oshlack 2010)",
    "vst": "variance-stabilised counts (Love et al. 2014)",
    "log1p": "log-transformed expression",
    "rank": "rank-normalised expression",
    "none": "expression as given",
}
_INTERACTION_METHODS = {
    "slopes": "score tests given the main effect, with random slopes for donors",
    "nathan": "likelihood-ratio tests of full fits (Nathan et al. 2022)",
    "airqtl": "airqtl's quadratic model, calibrated on a simulated null",
}
_NETWORK_METHODS = {
    "iv": "Total effects of genes on distant genes were tested by Mendelian randomisation "
    "with cis-eQTLs as instruments",
    "2spls": "Direct effects of genes on distant genes were estimated by two-stage penalised "
    "least squares with cis-eQTLs as instruments",
    "airqtl": "A network was built by airqtl's procedure, which controls no error rate",
    "signet": "A network was built by SIGNET's procedure (Jiang et al. 2023), "
    "which controls no error rate",
}


class MethodsSection(NamedTuple):
    """The paragraph, and the references that it cites."""

    paragraph: str
    references: list[str]


def methods_section(results: Results) -> MethodsSection:
    """Describe a scan, and the later steps that have run on it."""
    paragraph = " ".join([*_scan_sentences(results), *_later_sentences(results.scan_record)])
    references = read_asset("references.txt").splitlines()
    cited = [reference for reference in references if _citation(reference) in paragraph]
    return MethodsSection(paragraph, cited)


def _citation(reference: str) -> str:
    """Return the authors and year with which a reference starts, as "Love et al. 2014"."""
    return re.split(r"(?<=\d{4})\.", reference)[0]


def _scan_sentences(results: Results) -> list[str]:
    """Describe the scan: its model, its variants, and its p-values."""
    settings = results.settings
    sentences = [
        _model_sentence(results.scan_record, settings),
        f"Variants with a minor allele frequency of at least {settings.maf:g} were tested, and "
        f"those within {settings.window / 1000:,g} kb of a gene's TSS counted as cis.",
    ]
    if results.has_scores:
        sentences.append("P-values came from rank-normalised donor residuals.")
    if settings.permutations:
        gene_level_method = (
            f"{settings.permutations:,} permutations with a Beta approximation (Ongen et al. 2016)"
        )
    else:
        gene_level_method = "the Cauchy combination (Liu and Xie 2020)"
    sentences.append(
        f"Gene-level p-values came from {gene_level_method}, and genes were called at a false "
        "discovery rate of 5% (Benjamini and Hochberg 1995)."
    )
    return sentences


def _model_sentence(record: ScanRecord, settings: Settings) -> str:
    """Say what was tested, in whom, by which model and with which covariates."""
    study = record["study"]
    groups = analysed_group_records(record)
    if isinstance(settings, InteractionSettings):
        method = _INTERACTION_METHODS[settings.method]
        sentence = f"Genotype × state interactions were tested by {method},"
    else:
        sentence = "eQTLs were mapped"
    version = record["versions"]["eqtlnet"]
    sentence += f" with eqtlnet {version} in {study['n_analysed_donors']:,} donors"
    if len(groups) > 1:
        sentence += f", in each of {len(groups)} groups"

    is_mixed = study["single_cell"] or _uses_kinship(groups)
    model = MODELS[study["model"]].in_methods.format(
        mixed=" mixed" if is_mixed else "",
        values=_NORMALISATIONS[study["normalization"] or "none"],
    )
    sentence += f", using {model}"
    adjustments = _adjustments(record, settings)
    if adjustments:
        sentence += f", adjusted for {', '.join(adjustments)}"
    return sentence + "."


def _adjustments(record: ScanRecord, settings: Settings) -> list[str]:
    """Return a phrase for everything that the model adjusted for in any group."""
    groups = analysed_group_records(record)
    phrases = []
    for columns in (settings.adjust, settings.batch):
        if columns:
            phrases.append(", ".join(columns) if isinstance(columns, list) else columns)
    if "covariates" in record["inputs"]:
        phrases.append("the given covariates")

    pc_counts = {group["ancestry"]["genotype_pcs"] for group in groups}
    max_pcs = max(pc_counts)
    if len(pc_counts) > 1:
        phrases.append(f"up to {max_pcs} genotype PCs")
    elif max_pcs > 0:
        phrases.append(f"{max_pcs} genotype PCs")
    if settings.factors:
        phrases.append(f"{settings.factors} expression factors")
    for covariate in (DEPTH_COVARIATE, SEX_COVARIATE):
        if any(covariate in group["covariates"] for group in groups):
            phrases.append(covariate)
    if _uses_kinship(groups):
        phrases.append("kinship")
    return phrases


def _uses_kinship(groups: list[GroupRecord]) -> bool:
    return any(group["ancestry"]["kinship"] for group in groups)


def _later_sentences(record: ScanRecord) -> list[str]:
    """Describe each later step that has run and that has a method to cite."""
    sentences = []
    if "finemap" in record:
        sentences.append(_finemap_sentence(record["finemap"]))
    if "signals" in record:
        sentences.append("Independent signals were found by forward and backward conditioning.")
    if "coloc" in record and record["coloc"]["traits"]:
        sentences.append(
            "Each signal was colocalised with traits "
            f"(Giambartolomei et al. 2014; p12 = {record['coloc']['p12']:g})."
        )
    if "network" in record:
        sentences.append(_network_sentence(record["network"]))
    return sentences


def _finemap_sentence(finemap: FinemapRecord) -> str:
    if finemap["method"] == "posterior":
        return (
            "Causal variants were fine-mapped by Bayesian averaging over sets of up to ten "
            "variants, with 95% credible sets of purity 0.5 or more."
        )
    return "Causal variants were selected by L0 + L1 regression (Hazimeh and Mazumder 2020)."


def _network_sentence(network: NetworkRecord) -> str:
    sentence = _NETWORK_METHODS[network["method"]]
    if network["fdr"]:
        sentence += f", at a false discovery rate of {100 * network['fdr']:g}%"
    if network["bootstrap"]:
        sentence += f", with {network['bootstrap']:,} bootstrap resamples of donors"
    return sentence + "."
