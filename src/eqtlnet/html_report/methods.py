"""The methods paragraph, from ``run.json``."""

import re

from eqtlnet.html_report.render import asset
from eqtlnet.models.registry import MODELS
from eqtlnet.results.record import ScanRecord

_SCALES = {
    "normalisr": "expression normalised by Normalisr (Wang 2021)",
    "logcpm": "log2 counts per million",
    "tmm": "log2 counts per million with TMM factors (Robinson and Oshlack 2010)",
    "vst": "variance-stabilised counts (Love et al. 2014)",
    "log1p": "log-transformed expression",
    "rank": "rank-normalised expression",
    "none": "expression as given",
}
_INTERACTIONS = {
    "slopes": "score tests given the main effect, with random slopes for donors",
    "nathan": "likelihood-ratio tests of full fits (Nathan et al. 2022)",
    "airqtl": "airqtl's quadratic model, calibrated on a simulated null",
}
_NETWORKS = {
    "iv": "Total effects of genes on distant genes were tested by Mendelian randomisation "
    "with cis-eQTLs as instruments",
    "2spls": "Direct effects of genes on distant genes were estimated by two-stage penalised "
    "least squares with cis-eQTLs as instruments",
    "airqtl": "A network was built by airqtl's procedure, which controls no error rate",
    "signet": "A network was built by SIGNET's procedure (Jiang et al. 2023), "
    "which controls no error rate",
}


def methods(record: ScanRecord) -> tuple[str, list[str]]:
    """Return the paragraph, and the references that it cites."""
    text = " ".join([*_scan(record), *_later(record)])
    references = str(asset("references.txt")).splitlines()
    return text, [each for each in references if re.split(r"(?<=\d{4})\.", each)[0] in text]


def _scan(record: ScanRecord) -> list[str]:
    study, given = record["study"], record["parameters"]
    groups = [group for group in record["groups"] if not group["skipped"]]
    mixed = " mixed" * (study["single_cell"] or any(g["ancestry"]["kinship"] for g in groups))
    values = _SCALES[study["normalization"] or "none"]
    model = MODELS[study["model"]].in_methods.format(mixed=mixed, values=values)
    pcs = sorted({group["ancestry"]["genotype_pcs"] for group in groups})
    terms = [
        ", ".join(value) if isinstance(value, list) else value
        for value in (given["adjust"], given["batch"])
        if value
    ]
    terms += ["the given covariates"] * ("covariates" in record["inputs"])
    terms += [f"{'up to ' * (len(pcs) > 1)}{pcs[-1]} genotype PCs"] * bool(pcs[-1])
    terms += [f"{given['factors']} expression factors"] * bool(given["factors"])
    terms += [
        name
        for name in ("depth", "sex from X")
        if any(name in group["covariates"] for group in groups)
    ]
    terms += ["kinship"] * any(group["ancestry"]["kinship"] for group in groups)
    apart = f", in each of {len(groups)} groups" * (len(groups) > 1)
    tested = "eQTLs were mapped"
    if record["command"] == "interact":
        tested = f"Genotype × state interactions were tested by {_INTERACTIONS[given['method']]},"
    gene_level = "the Cauchy combination (Liu and Xie 2020)"
    if given["permutations"]:
        gene_level = (
            f"{given['permutations']:,} permutations with a Beta approximation (Ongen et al. 2016)"
        )
    return [
        f"{tested} with eqtlnet {record['versions']['eqtlnet']} "
        f"in {study['n_analysed_donors']:,} donors{apart}, "
        f"using {model}" + (f", adjusted for {', '.join(terms)}." if terms else "."),
        f"Variants with a minor allele frequency of at least {given['maf']:g} were tested, and "
        f"those within {given['window'] / 1000:,g} kb of a gene's TSS counted as cis.",
        *["P-values came from rank-normalised donor residuals."]
        * (given.get("method", "slopes") == "slopes"),
        f"Gene-level p-values came from {gene_level}, and genes were called at a false discovery "
        "rate of 5% (Benjamini and Hochberg 1995).",
    ]


def _later(record: ScanRecord) -> list[str]:
    sentences = []
    if finemap := record.get("finemap"):
        sentences.append(
            "Causal variants were fine-mapped by Bayesian averaging over sets of up to ten "
            "variants, with 95% credible sets of purity 0.5 or more."
            if finemap["method"] == "posterior"
            else "Causal variants were selected by L0 + L1 regression (Hazimeh and Mazumder 2020)."
        )
    if "signals" in record:
        sentences.append("Independent signals were found by forward and backward conditioning.")
    if "coloc" in record and record["coloc"]["traits"]:
        prior = record["coloc"]["p12"]
        sentences.append(
            f"Each signal was colocalised with traits "
            f"(Giambartolomei et al. 2014; p12 = {prior:g})."
        )
    if step := record.get("network"):
        rate = f", at a false discovery rate of {100 * step['fdr']:g}%" if step["fdr"] else ""
        resamples = f", with {step['bootstrap']:,} bootstrap resamples of donors" * bool(
            step["bootstrap"]
        )
        sentences.append(f"{_NETWORKS[step['method']]}{rate}{resamples}.")
    return sentences
