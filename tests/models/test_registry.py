"""The registry of models agrees with the options, and stored fits can be told apart."""

from typing import get_args

from eqtlnet.models.interaction.reduced import InteractionFit
from eqtlnet.models.registry import MODELS
from eqtlnet.settings import ModelName


def test_the_choices_of_model_are_the_registrys():
    assert set(get_args(ModelName)) == {"auto", *MODELS}


def test_each_kind_of_fit_has_a_marker_of_its_own():
    fit_types = {InteractionFit, *(model.fit_type for model in MODELS.values())}
    assert len({fit_type.marker_array for fit_type in fit_types}) == len(fit_types)
