"""Networks made elsewhere: edge lists, SIF files and SIGNET's matrices."""

from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import TableLike, as_ids, find_spelt, frame_numbers, is_missing, read_frame
from eqtlnet.io.genes import gene_table
from eqtlnet.io.text import TextTable, text_lines

_SPELLINGS = {
    "regulator": "regulator source from tf sourcegenesymbol sourcegene sourcesymbol",
    "target": "target to targetgenesymbol targetgene targetsymbol",
    "effect": "effect coefficient coef weight beta",
    "qvalue": "qvalue fdr padj",
    "pvalue": "pvalue p",
    "frequency": "frequency freq",
    "group": "group",
}
_TEXT = ("regulator", "target", "group")
_SIGNS = {"activates": 1.0, "represses": -1.0, "inhibits": -1.0}


def read_network(network: TableLike) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return the edges and, if they come with any, the genes' positions."""
    if not isinstance(network, pd.DataFrame):
        path = Path(network).expanduser()
        if path.is_dir():
            return _signet(path)
        if path.suffix.lower() == ".sif":
            return _sif(path), None
    source, frame = read_frame(network, "network")
    found = {}
    for name, spellings in _SPELLINGS.items():
        if (place := find_spelt(frame.columns, spellings.split())) is not None:
            values = frame.iloc[:, place]
            found[name] = (
                as_ids(values)
                if name in _TEXT
                else frame_numbers(values.mask(is_missing(values)), source)
            )
        elif name in _TEXT[:2]:
            raise InputError(
                f"{source}: has no column {name!r}; it has {examples(frame.columns, 6)}"
            )
    return pd.DataFrame(found).query("regulator != '' and target != ''"), None


def _sif(path: Path) -> pd.DataFrame:
    rows = (line.split("\t") if "\t" in line else line.split() for line in text_lines(path))
    edges = [
        (row[0], target, _SIGNS.get(row[1], np.nan)) for row in rows for target in row[2:] if target
    ]
    return pd.DataFrame(edges, columns=["regulator", "target", "effect"])


def _signet(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows are targets and columns regulators, both in the order of the gene positions."""
    paths: dict[str, Path] = {}
    for name in ("Afreq", "CoeffMat0", "genepos"):
        where = paths["Afreq"].parent.glob if paths else folder.rglob
        if len(found := sorted(where(f"*{name}"))) != 1:
            raise InputError(
                f"{folder}: must have one file of SIGNET's that ends in {name}, not {len(found)}"
            )
        paths[name] = found[0]
    rows = TextTable(paths["genepos"], header=False).read().to_pandas()
    names = dict(zip(rows.columns, ["gene_id", "chrom", "start", "end"], strict=False))
    genes = gene_table(rows.rename(columns=names), str(paths["genepos"]), first_base=1)
    frequency, effect = (_entries(paths[name], len(rows)) for name in ("Afreq", "CoeffMat0"))
    edges = pd.concat({"frequency": frequency, "effect": effect}, axis=1).fillna(0).reset_index()
    ids = rows.iloc[:, 0].to_numpy(object)
    return edges.assign(target=ids[edges["target"]], regulator=ids[edges["regulator"]]), genes


def _entries(path: Path, n_genes: int) -> pd.Series:
    found = {}
    for target, line in enumerate(filter(str.strip, text_lines(path))):
        try:
            values = np.array(line.replace(",", " ").split(), float)
        except ValueError as error:
            raise InputError(f"{path}: row {target + 1} is not all numbers") from error
        if len(values) > n_genes:
            raise InputError(f"{path}: has more columns than the {n_genes:,} genes")
        found[target] = pd.Series(values)[values != 0]
    if len(found) != n_genes:
        raise InputError(f"{path}: has {len(found):,} rows for {n_genes:,} genes")
    return pd.concat(found, names=["target", "regulator"])
