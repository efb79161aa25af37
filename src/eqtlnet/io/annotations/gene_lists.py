"""Reads what is known of genes: lists, sets, the Gene Ontology, STRING's links and knock-downs."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Array
from eqtlnet.errors import InputError
from eqtlnet.input_types import TableLike
from eqtlnet.io.tables.columns import find_column_by_spelling, read_frame, select_columns
from eqtlnet.io.tables.text import TextTable
from eqtlnet.io.text_files import text_lines

if TYPE_CHECKING:
    from networkx import MultiDiGraph

# The genes of each set, by the set's id and name.
GeneSets = dict[tuple[str, str], set[str]]

# Gene Ontology evidence from expression itself, or with no experiment behind it. airqtl's published
# analysis leaves out the same codes.
_WEAK_EVIDENCE_CODES = {"IEP", "HEP", "RCA", "TAS", "NAS", "IC", "ND", "IEA"}
# The relations along which a term passes its genes on to broader terms.
_INHERITING_RELATIONS = "is_a", "part_of"

_KNOCKDOWN_SPELLINGS = {
    "regulator": ("regulator", "knockdown", "knockout", "perturbation"),
    "target": ("target", "responder", "geneid", "gene"),
    "effect": ("effect", "log2foldchange", "logfc", "beta"),
    "qvalue": ("qvalue", "padj", "fdr"),
}


def read_gene_names(names: str | Path | Iterable[str]) -> list[str]:
    """Read a list of genes: the first word of each line of a file, or of each string."""
    lines = text_lines(names) if isinstance(names, str | Path) else names
    rows = (line.replace(",", " ").replace(";", " ").replace('"', " ").split() for line in lines)
    return [words[0] for words in rows if words]


def read_gmt(path: str | Path) -> GeneSets:
    """Read gene sets in GMT format: on each line, an id, a description and then genes."""
    gene_sets = GeneSets()
    for line_number, line in enumerate(text_lines(path), 1):
        fields = [field.strip().strip('"') for field in line.split("\t")]
        if len(fields) >= 3 and fields[0]:
            set_id, description, *genes = fields
            gene_sets.setdefault((set_id, description), set()).update(filter(None, genes))
        elif len(fields) == 1 and fields[0]:
            raise InputError(
                f"{path}: line {line_number} is not a name, a description and genes, between tabs"
            )
    if not gene_sets:
        raise InputError(f"{path}: has no gene set")
    return gene_sets


def read_ontology(obo: str | Path, gaf: str | Path) -> GeneSets:
    """Read the Gene Ontology as gene sets, from its terms (OBO) and their annotations (GAF).

    A term's set has the genes annotated to it, and to any term that is a kind or a part of it.
    """
    if not (find_spec("obonet") and find_spec("Bio")):
        raise InputError(
            '--obo needs obonet and Biopython; install them with pip install ".[enrich]"'
        )
    import networkx

    ontology = _read_obo(obo)
    genes_by_term = _read_gaf(gaf)
    gene_sets = defaultdict[tuple[str, str], set[str]](set)
    for term in genes_by_term.keys() & ontology.nodes.keys():
        # Edges point from narrow terms to broad ones, so a graph's descendants are the broader.
        for broader_term in {term} | networkx.descendants(ontology, term):
            name = ontology.nodes[broader_term].get("name", "")
            gene_sets[broader_term, name] |= genes_by_term[term]
    if not gene_sets:
        raise InputError(f"{gaf}: has no experimental annotation to a term of {obo}")
    return dict(gene_sets)


def _read_obo(path: str | Path) -> "MultiDiGraph":
    """Read the graph of terms, with only the edges along which genes are inherited."""
    import obonet

    try:
        ontology = obonet.read_obo(_as_text_stream(path))
        other_edges = [
            (term, broader_term, relation)
            for term, broader_term, relation in ontology.edges(keys=True)
            if relation not in _INHERITING_RELATIONS
        ]
        ontology.remove_edges_from(other_edges)
    except (ValueError, KeyError) as error:
        raise InputError(f"{path}: is not an OBO file ({str(error)[:80]})") from error
    return ontology


def _read_gaf(path: str | Path) -> dict[str, set[str]]:
    """Read the genes that experiments annotate to each term, by symbol and by first synonym."""
    from Bio.UniProt import GOA

    genes_by_term = defaultdict[str, set[str]](set)
    try:
        for row in GOA.gafiterator(_as_text_stream(path)):
            if row["Evidence"] not in _WEAK_EVIDENCE_CODES and "NOT" not in row["Qualifier"]:
                genes_by_term[row["GO_ID"]] |= {row["DB_Object_Symbol"], *row["Synonym"][:1]}
    except (ValueError, KeyError, IndexError) as error:
        raise InputError(f"{path}: is not a GAF file ({str(error)[:80]})") from error
    return genes_by_term


def _as_text_stream(path: str | Path) -> io.StringIO:
    """Decompress and decode a file, for another library's parser."""
    return io.StringIO("".join(f"{line}\n" for line in text_lines(path)))


def read_string_links(links: str | Path, protein_info: str | Path | None) -> Iterator[pd.DataFrame]:
    """Yield STRING's links between proteins, in chunks with ``first``, ``second`` and ``score``.

    ``protein_info`` is STRING's protein.info file, which gives the proteins their genes' names.
    """
    table = TextTable(links)
    score_index = find_column_by_spelling(table.columns, ["combinedscore", "score"])
    if score_index is None or score_index < 2:
        raise InputError(f"{table.path}: needs two columns of proteins, and then combined_score")
    gene_names = {}
    if protein_info is not None:
        rows = (line.split("\t") for line in text_lines(protein_info))
        gene_names = {row[0]: row[1] for row in rows if len(row) > 1}
    unused_columns = set(range(2, len(table.columns))) - {score_index}
    for chunk in table.chunks([score_index], unused_columns=unused_columns):
        yield pd.DataFrame(
            {
                "first": _protein_labels(chunk["0"], gene_names),
                "second": _protein_labels(chunk["1"], gene_names),
                "score": chunk[str(score_index)].to_numpy(),
            }
        )


def _protein_labels(protein_ids: "pa.ChunkedArray", gene_names: dict[str, str]) -> Array:
    """Label each protein by its gene's name, or else by its id without the species' number."""
    proteins = protein_ids.dictionary_encode().to_pandas().cat
    bare_ids = proteins.categories.str.replace(r"^\d+\.", "", regex=True)
    labels = [
        gene_names.get(full_id, bare_id)
        for full_id, bare_id in zip(proteins.categories, bare_ids, strict=True)
    ]
    return np.array(labels, object)[proteins.codes]


def read_knockdowns(table: TableLike) -> tuple[str, pd.DataFrame]:
    """Read the results of knock-down experiments.

    Returns
    -------
    source
        What messages call the table.
    knockdowns
        ``regulator`` and ``target`` and, if the table has them, ``effect`` and ``qvalue``.
    """
    source, frame = read_frame(table, "knockdowns")
    gene_columns = "regulator", "target"
    knockdowns = select_columns(
        frame, _KNOCKDOWN_SPELLINGS, source, required=gene_columns, textual=gene_columns
    )
    return source, knockdowns
