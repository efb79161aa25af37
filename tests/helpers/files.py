"""Writes a cohort in each format that is read."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pgenlib
from bgen import BgenWriter
from cyvcf2 import VCF, Writer
from scipy import io, sparse

from eqtlnet.io.cohort_writer import write_plink
from tests.helpers.cohorts import LABELS

VCF_HEADER = """##fileformat=VCFv4.2
##contig=<ID=1>
##contig=<ID=2>
##contig=<ID=3>
##contig=<ID=X>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"""


def write_vcf(path, data, fields="GT", spell=None):
    """Write a VCF with the FORMAT ``fields``. ``spell`` may turn a dosage into a donor's entry."""

    def call(value):
        return "./." if np.isnan(value) else ["0/0", "1|0", "1/1"][round(value)]

    def cell(value):
        parts = {"GT": call(value), "DS": "." if np.isnan(value) else f"{value:g}"}
        return ":".join(parts[field] for field in fields.split(":"))

    lines = [VCF_HEADER + "\t".join(data.donors)]
    for row, values in zip(data.genotypes[LABELS].itertuples(), data.dosages, strict=True):
        fixed = [row.chrom, row.pos, row.variant_id, row.ref, row.alt, ".", ".", ".", fields]
        lines.append("\t".join([*map(str, fixed), *map(spell or cell, values)]))
    path.write_text("\n".join(lines) + "\n")
    return path


def convert_vcf(source, target):
    """Copy a VCF to the format that the suffix of ``target`` names."""
    reader = VCF(str(source))
    writer = Writer(str(target), reader)
    for record in reader:
        writer.write_record(record)
    writer.close()
    return target


def write_pgen(prefix, data):
    """Write dosages as PLINK 2's three files, and return their prefix."""
    names = {"chrom": "#CHROM", "pos": "POS", "variant_id": "ID", "ref": "REF", "alt": "ALT"}
    table = data.genotypes[list(names)].rename(columns=names).to_csv(sep="\t", index=False)
    prefix.with_suffix(".pvar").write_text("##source=test\n" + table)
    prefix.with_suffix(".psam").write_text("\n".join(["#IID", *data.donors]) + "\n")
    values = np.ascontiguousarray(np.nan_to_num(data.dosages, nan=-9))
    shape = values.shape[::-1]
    with pgenlib.PgenWriter(
        bytes(prefix.with_suffix(".pgen")), *shape, False, dosage_present=True
    ) as writer:
        writer.append_dosages_batch(values)
    return prefix


def write_bed(path, data):
    """Write hard calls as PLINK 1's three files."""
    write_plink(
        path,
        data.genotypes,
        np.nan_to_num(data.dosages, nan=-9).astype(np.int8),
        donors=data.donors,
    )
    return path


def write_table(path, table, **options):
    """Write a table, by default with tabs and no index, and return its path."""
    table.to_csv(path, **{"sep": "\t", "index": False} | options)
    return path


def write_bgen(path, data, with_ids=True, haploid=False):
    """Write a BGEN file. The ``haploid`` donors must have no heterozygous call."""
    donors = list(data.donors)
    ploidy = np.broadcast_to(2 - np.asarray(haploid), len(donors)).astype(np.uint8)
    with BgenWriter(path, len(donors), donors if with_ids else []) as file:
        for row, x in zip(data.genotypes[LABELS].itertuples(), data.dosages, strict=True):
            chances = (1 - np.abs(x[:, None] - np.arange(3))).clip(0)
            chances[ploidy == 1] = (chances * [1, np.nan, 1])[ploidy == 1][:, [0, 2, 1]]
            labels = "", row.variant_id, str(row.chrom), row.pos, [row.ref, row.alt]
            file.add_variant(*labels, chances, ploidy=ploidy, bit_depth=16)
    if not with_ids:
        rows = ["ID_1 ID_2 missing", "0 0 0", *(f"family {donor} 0" for donor in donors)]
        path.with_suffix(".sample").write_text("\n".join(rows))
    return path


def write_by_chromosome(folder, data, write, suffix):
    """Write a file per chromosome, each with the donors in another order."""
    rng = np.random.default_rng(0)
    paths = []
    for name, variants in data.genotypes.groupby("chrom"):
        variants = variants[[*LABELS, *rng.permutation(data.donors)]]
        paths.append(write(folder / f"chr{name}{suffix}", data.but(genotypes=variants)))
    return paths


def with_antibodies(cells):
    """Return counts and features as Cell Ranger's, with an antibody before the genes."""
    counts = sparse.hstack([np.full((cells.n_obs, 1), 900), cells.X], "csr").astype(np.int32)
    kinds = ["Antibody Capture"] + ["Gene Expression"] * cells.n_vars
    return counts, pd.DataFrame(
        {"id": ["CD3", *cells.var_names], "name": "x", "feature_type": kinds}
    )


def write_tenx_h5(path, cells):
    """Write cells as Cell Ranger's HDF5 file."""
    counts, features = with_antibodies(cells)
    arrays = {name: getattr(counts, name) for name in ("data", "indices", "indptr")}
    arrays |= {f"features/{name}": features[name].to_numpy("S") for name in features}
    arrays |= {"barcodes": cells.obs_names.to_numpy("S"), "shape": counts.shape[::-1]}
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[f"matrix/{name}"] = values
    return path


def write_market(path, matrix):
    """Write a Matrix Market file, compressed if its name ends in .gz."""
    with gzip.open(path, "wb") if path.suffix == ".gz" else path.open("wb") as file:
        io.mmwrite(file, matrix, comment="a note")
    return path


def write_tenx_folder(folder, cells, prefix="", end=".gz"):
    """Write cells as Cell Ranger's three files, and return the matrix's path."""
    counts, features = with_antibodies(cells)
    write_table(folder / f"{prefix}features.tsv{end}", features, header=False)
    write_table(folder / f"{prefix}barcodes.tsv{end}", cells.obs_names.to_series(), header=False)
    return write_market(folder / f"{prefix}matrix.mtx{end}", counts.T)


def write_airqtl(folder, data, covariates=(), dense=False):
    """Write airqtl's input folder, with the columns of dg in another order than the donors.

    ``covariates`` are tables, by airqtl's names for them.
    """
    cells = data.expression
    genes = data.genes
    order = np.roll(np.arange(len(data.donors)), 7)
    plain = {
        "dimd.txt": data.donors,
        "dimc.txt": cells.obs_names,
        "dime.txt": cells.var_names,
        "dimg.txt": data.genotypes["variant_id"],
        "dg.tsv": np.nan_to_num(data.dosages, nan=-1).astype(int)[:, order],
        "dgmap.tsv": np.argsort(order),
        "dd.tsv": data.donors.get_indexer(cells.obs["donor"]),
    }
    if dense:
        plain["de.tsv"] = cells.X.T.toarray().astype(int)
    else:
        write_market(folder / "de.mtx.gz", cells.X)
    for name, values in plain.items():
        write_table(folder / f"{name}.gz", pd.DataFrame(values), header=False)
    tables = dict.fromkeys(["dccc", "dccd", "dcdc", "dcdd"], pd.DataFrame()) | dict(covariates)
    tables["dmeta_g"] = data.genotypes[LABELS].rename(columns={"chrom": "chr", "pos": "start"})[
        ::-1
    ]
    tables["dmeta_e"] = genes.rename(columns={"gene_id": "", "chrom": "chr", "end": "stop"})
    for name, table in tables.items():
        write_table(folder / f"{name}.tsv.gz", table)
    return folder


def write_gff3(path, genes):
    """Write genes as GFF3, each with an exon."""
    lines = ["##gff-version 3"]
    for row in genes.itertuples():
        location = f"{row.start}\t{row.end}\t.\t{getattr(row, 'strand', '+')}\t."
        lines.append(
            f"{row.chrom}\tx\tncRNA_gene\t{location}\tID=gene:{row.gene_id};biotype=lncRNA"
        )
        lines.append(f"{row.chrom}\tx\texon\t{location}\tParent=transcript:t;Name=exon")
    path.write_text("\n".join(lines) + "\n")
    return path


CALLS = np.array(["0/0", "0/1", "1/1"], object)


def _write_bed_pattern(folder, data):
    write_by_chromosome(folder, data, write_bed, ".bed")
    return folder / "chr*"


def _write_parquet(folder, data):
    data.genotypes.to_parquet(folder / "g.parquet")
    return folder / "g.parquet"


# Each writes a cohort's genotypes in a folder, and returns what to give as --genotypes.
GENOTYPE_WRITERS = {
    "bed": lambda folder, data: write_bed(folder / "g.v1.bed", data),
    "bed prefix": lambda folder, data: write_bed(folder / "g.v1.bed", data).with_suffix(""),
    "pgen": lambda folder, data: write_pgen(folder / "g", data),
    "vcf": lambda folder, data: write_vcf(folder / "g.vcf", data),
    "vcf DS": lambda folder, data: write_vcf(folder / "g.vcf", data, "DS"),
    "vcf GT:DS": lambda folder, data: write_vcf(folder / "g.vcf", data, "GT:DS"),
    "vcf.gz": lambda folder, data: convert_vcf(
        write_vcf(folder / "g.vcf", data), folder / "g.vcf.gz"
    ),
    "bcf": lambda folder, data: convert_vcf(
        write_vcf(folder / "g.vcf", data, "GT:DS"), folder / "g.bcf"
    ),
    "bgen": lambda folder, data: write_bgen(folder / "g.bgen", data),
    "bgen and sample": lambda folder, data: write_bgen(folder / "g.bgen", data, with_ids=False),
    "vcf list": lambda folder, data: write_by_chromosome(folder, data, write_vcf, ".vcf"),
    "bed pattern": _write_bed_pattern,
    "parquet": _write_parquet,
    "table": lambda folder, data: write_table(folder / "g.tsv.gz", data.genotypes, na_rep="NA"),
}
