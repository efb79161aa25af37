"""Reads gene networks that were made elsewhere: edge lists, SIF files and SIGNET's matrices."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.input_types import TableLike
from eqtlnet.io.genes import parse_gene_table
from eqtlnet.io.tables.columns import read_frame, select_columns
from eqtlnet.io.tables.text import TextTable
from eqtlnet.io.text_files import text_lines

_EDGE_SPELLINGS = {
    "regulator": (
        "regulator",
        "source",
        "from",
        "tf",
        "sourcegenesymbol",
        "sourcegene",
        "sourcesymbol",
    ),
    "target": ("target", "to", "targetgenesymbol", "targetgene", "targetsymbol"),
    "effect": ("effect", "coefficient", "coef", "weight", "beta"),
    "qvalue": ("qvalue", "fdr", "padj"),
    "pvalue": ("pvalue", "p"),
    "frequency": ("frequency", "freq"),
    "group": ("group",),
}
_SIF_SIGNS = {"activates": 1.0, "represses": -1.0, "inhibits": -1.0}


def read_network(network: TableLike) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Read a network from an edge list, a .sif file or a folder of SIGNET's output.

    Returns
    -------
    edges
        ``regulator`` and ``target``, and whichever of ``effect``, ``qvalue``, ``pvalue``,
        ``frequency`` and ``group`` the network has.
    genes
        The genes' positions, which only SIGNET's output has; otherwise None.
    """
    if not isinstance(network, pd.DataFrame):
        path = Path(network).expanduser()
        if path.is_dir():
            return _read_signet(path)
        if path.suffix.lower() == ".sif":
            return _read_sif(path), None
    source, frame = read_frame(network, "network")
    edges = select_columns(
        frame,
        _EDGE_SPELLINGS,
        source,
        required=("regulator", "target"),
        textual=("regulator", "target", "group"),
    )
    return edges.query("regulator != '' and target != ''"), None


def _read_sif(path: Path) -> pd.DataFrame:
    """Read Cytoscape's SIF, in which a line has a regulator, a relation and then its targets."""
    edges = []
    for line in text_lines(path):
        fields = line.split("\t") if "\t" in line else line.split()
        for target in fields[2:]:
            if target:
                edges.append((fields[0], target, _SIF_SIGNS.get(fields[1], np.nan)))
    return pd.DataFrame(edges, columns=["regulator", "target", "effect"])


def _read_signet(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the edges and the genes' positions from SIGNET's three files.

    Two files are matrices, of bootstrap frequencies and of effects. Their rows are targets and
    their columns regulators, both in the order of the third, which has the genes' positions.
    """
    frequency_path = _find_signet_file(folder.rglob, "Afreq", folder)
    search_beside_it = frequency_path.parent.glob
    effect_path = _find_signet_file(search_beside_it, "CoeffMat0", folder)
    genes_path = _find_signet_file(search_beside_it, "genepos", folder)

    gene_rows = TextTable(genes_path, has_header=False).read().to_pandas()
    names = dict(zip(gene_rows.columns, ["gene_id", "chrom", "start", "end"], strict=False))
    genes = parse_gene_table(gene_rows.rename(columns=names), str(genes_path), first_base=1)
    columns = {
        "frequency": _read_nonzero_entries(frequency_path, len(gene_rows)),
        "effect": _read_nonzero_entries(effect_path, len(gene_rows)),
    }
    edges = pd.concat(columns, axis=1).fillna(0).reset_index()
    gene_ids = gene_rows.iloc[:, 0].to_numpy(object)
    edges = edges.assign(target=gene_ids[edges["target"]], regulator=gene_ids[edges["regulator"]])
    return edges, genes


def _find_signet_file(search: Callable[[str], Iterable[Path]], ending: str, folder: Path) -> Path:
    """Return the one file with this ending that a glob finds. Messages name the ``folder``."""
    paths = list(search(f"*{ending}"))
    if len(paths) != 1:
        raise InputError(
            f"{folder}: must have one file of SIGNET's that ends in {ending}, not {len(paths)}"
        )
    return paths[0]


def _read_nonzero_entries(path: Path, n_genes: int) -> pd.Series:
    """Read a matrix's non-zero entries, indexed by the numbers of their target and regulator."""
    entries_by_target = {}
    for target, line in enumerate(filter(str.strip, text_lines(path))):
        try:
            values = np.array(line.replace(",", " ").split(), float)
        except ValueError as error:
            raise InputError(f"{path}: row {target + 1} is not all numbers") from error
        if len(values) > n_genes:
            raise InputError(f"{path}: has more columns than the {n_genes:,} genes")
        entries_by_target[target] = pd.Series(values)[values != 0]
    if len(entries_by_target) != n_genes:
        raise InputError(f"{path}: has {len(entries_by_target):,} rows for {n_genes:,} genes")
    return pd.concat(entries_by_target, names=["target", "regulator"])
