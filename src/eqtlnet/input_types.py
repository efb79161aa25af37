"""What a user may give as an input: a path, or an object of pandas, AnnData or MuData.

``eqtlnet --help`` reads the public functions' annotations, and must not wait for those libraries.
So at run time their classes are represented by proxies, which import nothing.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias


class _Proxy(type):
    """The type of a class that stands for one of the same name in another module."""

    def __instancecheck__(cls, value: object) -> bool:
        # No object can be of a class whose module has not been imported.
        module = sys.modules.get(cls.__module__)
        return module is not None and isinstance(value, getattr(module, cls.__name__))


def class_proxy(module: str, name: str) -> type:
    """Return what stands for a class in annotations and `isinstance`, without importing it."""
    return _Proxy(name, (), {"__module__": module})


if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData
    from pandas import DataFrame
else:
    AnnData = class_proxy("anndata", "AnnData")
    MuData = class_proxy("mudata", "MuData")
    DataFrame = class_proxy("pandas", "DataFrame")

PathLike: TypeAlias = str | Path
TableLike: TypeAlias = PathLike | DataFrame
ExpressionLike: TypeAlias = TableLike | AnnData | MuData
GenotypesLike: TypeAlias = TableLike | Sequence[PathLike]
# One table, a list of them, or a dictionary that names them.
TablesLike: TypeAlias = TableLike | list[TableLike] | dict[str, TableLike]
# A list of names, or one text in which commas separate them.
Names: TypeAlias = str | list[str]
