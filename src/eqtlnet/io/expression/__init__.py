"""Expression in any format."""

from eqtlnet.io.expression.annotated import read_annotations, read_element
from eqtlnet.io.expression.formats import open_expression
from eqtlnet.io.expression.record import Annotations, Expression, ExpressionLike

__all__ = [
    "Annotations",
    "Expression",
    "ExpressionLike",
    "open_expression",
    "read_annotations",
    "read_element",
]
