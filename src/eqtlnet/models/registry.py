"""The models. To add one, declare it in `MODELS`, and add its name to `settings.ModelName`."""

from collections.abc import Mapping

from eqtlnet.arrays import Array
from eqtlnet.models.count_fit import CountFit
from eqtlnet.models.glmm.families import NegativeBinomial, Normal, Poisson
from eqtlnet.models.interaction.reduced import InteractionFit
from eqtlnet.models.linear_fit import LinearFit
from eqtlnet.models.protocol import Model, StoredFit

LINEAR = Model(
    name="linear",
    fit_type=LinearFit,
    family=Normal,
    takes_counts=False,
    bytes_per_gene_and_donor=9,
    in_summary="linear",
    in_methods="a linear{mixed} model of {values}",
)
POISSON = Model(
    name="count",
    fit_type=CountFit,
    family=Poisson,
    takes_counts=True,
    bytes_per_gene_and_donor=17,
    in_summary="Poisson mixed model; effects are natural-log fold changes",
    in_methods=(
        "a Poisson mixed model of counts (Nathan et al. 2022) that allows for overdispersion"
    ),
)
NEGATIVE_BINOMIAL = Model(
    name="nb",
    fit_type=CountFit,
    family=NegativeBinomial,
    takes_counts=True,
    bytes_per_gene_and_donor=17,
    in_summary="negative binomial; effects are natural-log fold changes",
    in_methods="a negative binomial model of counts",
)

MODELS = {model.name: model for model in (LINEAR, POISSON, NEGATIVE_BINOMIAL)}


def fit_from_arrays(arrays: Mapping[str, Array]) -> StoredFit:
    """Rebuild a stored fit, whichever model or command made it."""
    fit_types: list[type[StoredFit]] = [model.fit_type for model in MODELS.values()]
    fit_types.append(InteractionFit)
    fit_type = next(fit_type for fit_type in fit_types if fit_type.marker_array in arrays)
    return fit_type.from_arrays(arrays)
