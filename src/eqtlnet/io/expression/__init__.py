"""Readers that turn expression in any format into labels and a stream of sparse blocks.

``open_expression`` is the entry point, and it returns an ``Expression``.
"""

from eqtlnet.io.expression.anndata import read_annotations, read_element
from eqtlnet.io.expression.base import CellAnnotations, Expression
from eqtlnet.io.expression.formats import open_expression

__all__ = [
    "CellAnnotations",
    "Expression",
    "ExpressionLike",
    "open_expression",
    "read_annotations",
    "read_element",
]
