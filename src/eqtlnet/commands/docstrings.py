"""Completes the public functions' docstrings, so that a shared parameter is described once."""

import inspect
import re
from collections.abc import Callable

from eqtlnet.settings import Settings

# With the fields of `Settings`, these are what a function's docstring may leave out.
_SHARED_PARAMETERS = """
Parameters
----------
expression
    An .h5ad, .h5mu or Zarr store, a 10x matrix, a phenotype BED, a genes × samples table, or one
    of airqtl's folders, which has all other inputs too.
genotypes
    The genotypes of the scan, if they have moved.
genes
    A GTF, GFF3 or BED, or a table of gene_id, chrom, start, end and strand. A phenotype BED does
    not need it.
covariates
    A table by donor or sample, either way round. All of its columns are used.
kinship
    A labelled matrix, "estimate", "none", or "auto": estimated if genotype PCs cannot remove the
    donors' structure.
samples
    A table of each sample's or cell's donor, and any other cell columns.
interacting
    Results of interact, to compare the genes that interact with the others.
"""

# NumPy's section of parameters, which lasts until an empty line.
_SECTION = re.compile(r"^Parameters\n-+\n((?:.+\n?)*)", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+)\n((?: .+\n?)+)", re.MULTILINE)


def parameter_descriptions(docstring: str | None) -> dict[str, str]:
    """Return the indented description of each parameter in a NumPy-style docstring."""
    section = _SECTION.search(inspect.cleandoc(docstring or ""))
    if section is None:
        return {}
    return {name: text.rstrip() for name, text in _ENTRY.findall(section[1])}


_SHARED = parameter_descriptions(Settings.__doc__) | parameter_descriptions(_SHARED_PARAMETERS)


def with_shared_parameters(function: Callable[..., object], siblings: tuple[object, ...]) -> str:
    """Return a function's docstring, with an entry for every parameter in the signature's order.

    A description comes from the function itself, or else from ``siblings``, or is a shared one.
    """
    descriptions = dict(_SHARED)
    for source in (*siblings, function):
        descriptions |= parameter_descriptions(source.__doc__)
    names = inspect.signature(function).parameters
    entries = [f"{name}\n{descriptions[name]}\n" for name in names if name in descriptions]
    section = "".join(["Parameters\n----------\n", *entries])
    return _SECTION.sub(lambda _: section, inspect.cleandoc(function.__doc__ or ""))
