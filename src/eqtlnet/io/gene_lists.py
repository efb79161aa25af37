"""What is known of genes: lists, sets, the Gene Ontology, STRING's links and knock-downs."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import TableLike, as_ids, find_spelt, frame_numbers, is_missing, read_frame
from eqtlnet.io.text import TextTable, text_lines

# Evidence from expression itself, or with no experiment behind it.
_WEAK_EVIDENCE = {"IEP", "HEP", "RCA", "TAS", "NAS", "IC", "ND", "IEA"}
GeneSets = dict[tuple[str, str], set[str]]  # by id and name


def _text(path: str | Path) -> io.StringIO:
    return io.StringIO("".join(f"{line}\n" for line in text_lines(path)))


def read_names(names: str | Path | Iterable[str]) -> list[str]:
    """Return the first word of each line."""
    lines = text_lines(names) if isinstance(names, str | Path) else names
    words = (line.replace(",", " ").replace(";", " ").replace('"', " ").split() for line in lines)
    return [own[0] for own in words if own]


def read_gmt(path: str | Path) -> GeneSets:
    sets = GeneSets()
    for number, line in enumerate(text_lines(path), 1):
        fields = [field.strip().strip('"') for field in line.split("\t")]
        if len(fields) >= 3 and fields[0]:
            sets.setdefault((fields[0], fields[1]), set()).update(filter(None, fields[2:]))
        elif any(fields) and len(fields) < 2:
            raise InputError(
                f"{path}: line {number} is not a name, a description and genes, between tabs"
            )
    if not sets:
        raise InputError(f"{path}: has no gene set")
    return sets


def read_ontology(obo: str | Path, gaf: str | Path) -> GeneSets:
    """Give each term its own genes and those of its kinds and parts."""
    if not (find_spec("obonet") and find_spec("Bio")):
        raise InputError(
            '--obo needs obonet and Biopython; install them with pip install ".[enrich]"'
        )
    import networkx
    import obonet
    from Bio.UniProt import GOA

    try:
        ontology = obonet.read_obo(_text(obo))
        ontology.remove_edges_from(
            [e for e in ontology.edges(keys=True) if e[2] not in ("is_a", "part_of")]
        )
    except (ValueError, KeyError) as error:
        raise InputError(f"{obo}: is not an OBO file ({str(error)[:80]})") from error
    direct, sets = defaultdict[str, set[str]](set), defaultdict[tuple[str, str], set[str]](set)
    try:
        for row in GOA.gafiterator(_text(gaf)):
            if row["Evidence"] not in _WEAK_EVIDENCE and "NOT" not in row["Qualifier"]:
                direct[row["GO_ID"]] |= {row["DB_Object_Symbol"], *row["Synonym"][:1]}
    except (ValueError, KeyError, IndexError) as error:
        raise InputError(f"{gaf}: is not a GAF file ({str(error)[:80]})") from error
    for term in direct.keys() & ontology.nodes.keys():
        for wider in {term} | networkx.descendants(ontology, term):
            sets[wider, ontology.nodes[wider].get("name", "")] |= direct[term]
    if not sets:
        raise InputError(f"{gaf}: has no experimental annotation to a term of {obo}")
    return dict(sets)


def read_string(links: str | Path, names: str | Path | None) -> Iterator[pd.DataFrame]:
    """Yield ``first``, ``second`` and ``score``. ``names`` is STRING's protein.info file."""
    table, known = TextTable(links), None
    if (score := find_spelt(table.columns, ["combinedscore", "score"])) is None or score < 2:
        raise InputError(f"{table.path}: needs two columns of proteins, and then combined_score")
    if names is not None:
        rows = (line.split("\t") for line in text_lines(names))
        known = {row[0]: row[1] for row in rows if len(row) > 1}
    for chunk in table.chunks([score], unused=set(range(2, len(table.columns))) - {score}):
        found = {}
        for name, column in (("first", "0"), ("second", "1")):
            ids = chunk[column].dictionary_encode().to_pandas()
            plain = ids.cat.categories.str.replace(r"^\d+\.", "", regex=True)  # the species
            labels = [
                (known or {}).get(a, b) for a, b in zip(ids.cat.categories, plain, strict=True)
            ]
            found[name] = np.array(labels, object)[ids.cat.codes]
        yield pd.DataFrame(found | {"score": chunk[str(score)].to_numpy()})


def read_knockdowns(table: TableLike) -> tuple[str, pd.DataFrame]:
    """Return a name for messages, and regulator, target and any effect and qvalue."""
    source, frame = read_frame(table, "knockdowns")
    spellings = {
        "regulator": ["regulator", "knockdown", "knockout", "perturbation"],
        "target": ["target", "responder", "geneid", "gene"],
        "effect": ["effect", "log2foldchange", "logfc", "beta"],
        "qvalue": ["qvalue", "padj", "fdr"],
    }
    found = {}
    for name, own in spellings.items():
        if (place := find_spelt(frame.columns, own)) is not None:
            values = frame.iloc[:, place]
            is_id = name in ("regulator", "target")
            found[name] = (
                as_ids(values) if is_id else frame_numbers(values.mask(is_missing(values)), source)
            )
        elif name in ("regulator", "target"):
            raise InputError(
                f"{source}: has no column {name!r}; it has {examples(frame.columns, 6)}"
            )
    return source, pd.DataFrame(found)
