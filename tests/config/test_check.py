"""Keys that are unknown, out of range, or without meaning together."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regpipe import InputError
from regpipe.config.check import dataset_from_keys, study_from_keys
from regpipe.config.methods import METHODS
from regpipe.config.schema import DatasetSpec, FitSpec, GenerateSpec

XY = {"x": "t", "y": "v"}
TWO = {"x": ["t", "u"]}
LEVELS = {"x": ["t", "u"], "categorical": "u"}
GROUPS = {"group_by": "g"}
DENSE = {"covariance": "c.csv"}
RECIPE = {"truth": "t", "ranges": {"t": [0, 1]}, "n": 5, "noise": 1}

REFUSED = [
    ({"y_eror": 1}, {}, "Did you mean 'y_error'?"),
    ({"model": "line"}, {}, "belongs under a fit's name"),
    ({"errors": "relatve"}, {}, "Did you mean 'relative'?"),
    ({"max_degree": 31}, {}, "at most 30"),
    ({"max_degree": 2.5}, {}, "a whole number"),
    ({"x": ["t", "t"]}, {}, "listed twice"),
    ({"x": []}, {}, "`x` is missing"),
    ({"y": "t"}, {}, "also a predictor"),
    ({"categorical": "tt"}, {}, "Did you mean 't'?"),
    ({"where": "t >"}, {}, "where: Cannot read"),
    (TWO | {"max_degree": 2}, {}, "max_degree: The polynomial ladder needs exactly one"),
    (TWO | {"predict": [1]}, {}, "name a file"),
    (TWO | {"invert": 1}, {}, "invert: "),
    (TWO | {"x_error": 1}, {"method": "ols"}, "whose error"),
    ({"generate": RECIPE | {"ranges": {"t": [1, 0]}}}, {}, "generate.ranges.t: The low end"),
    ({"generate": RECIPE | {"n": "1e12"}}, {}, "at most 20,000,000"),
    ({"generate": RECIPE | {"truth": "t +"}}, {}, "generate.truth: Cannot read"),
    ({"generate": RECIPE, "fresh": "f.csv"}, {}, "not to generated data"),
    ({}, {"method": "hubber"}, "Did you mean 'huber'?"),
    ({}, {"method": "sgd"}, "Write `solver: sgd`"),
    ({}, {"methd": "gp", "kernel": "gaussian"}, "Did you mean 'method'?"),
    ({}, {"model": "a*exp(-t"}, "fits.f.model: Cannot read"),
    ({}, {"model": "__import__('os').system('true')"}, "fits.f.model"),
    ({}, {"model": ["1", "t^"]}, "Cannot read"),
    ({}, {"model": []}, "at least one term"),
    ({}, {"model": "poly(31)"}, "up to 30"),
    ({}, {"model": "poly(-1)"}, "whole number"),
    ({}, {"model": "t+" * 3000 + "t"}, "4,000"),
    ({}, {"derived": {"h": "2*"}}, "fits.f.derived.h"),
    ({}, {"kernel": "matern32"}, "only to gp"),
    ({}, {"method": "local", "model": "line"}, "`model` does not apply"),
    ({}, {"method": "wls"}, "needs `y_error`"),
    ({}, {"method": "gls"}, "needs `covariance`"),
    ({}, {"method": "odr"}, "needs `x_error`"),
    ({}, {"method": "quantile"}, "which quantile"),
    ({}, {"method": "quantile", "quantile": 90}, "less than 1"),
    ({}, {"learning_rate": 0.1}, "only gd and sgd"),
    ({}, {"solver": "gd", "batch_size": 4}, "only sgd"),
    ({}, {"method": "lad", "solver": "newton"}, "no gradient"),
    ({}, {"method": "huber", "solver": "direct"}, "not linear"),
    ({}, {"method": "lad", "standard_errors": "hc3"}, "only their side"),
    ({}, {"method": "bayes", "intervals": "bootstrap"}, "posterior"),
    ({}, {"method": "huber", "intervals": "profile"}, "Use bootstrap"),
    ({}, {"bounds": {"b0": [2, 1]}}, "The low end"),
    ({}, {"bounds": {"b0": 2}}, "two numbers"),
    ({}, {"bounds": {"b0": [0, None]}, "start": {"b0": -1}}, "outside the bounds"),
    ({}, {"start": {"b0": float("nan")}}, "finite"),
    ({}, {"shared": "b1"}, "needs groups"),
    (GROUPS, {"shared": "b1", "fixed": {"b1": 0}}, "also fixed"),
    (DENSE, {"standard_errors": "hc3"}, "hc3 assumes"),
    *[(DENSE, {"method": name}, "no meaning") for name in ("lad", "huber", "percentage", "local")],
    (TWO, {"model": "line"}, "use `linear`"),
    (TWO, {"method": "spline"}, "use local or metric"),
    (LEVELS, {"method": "local"}, "no categorical"),
]

ACCEPTED = [
    ({"y_error": 1e-12, "predict": np.arange(3), "invert": np.float64(2)}, {}),
    ({"x": 1, "y": [2, 3]}, {"model": [1, "x", "x^2"]}),
    ({"y": "Signal (mV)"}, {"model": "a*x", "bounds": {"a": (-np.inf, np.inf)}}),
    ({}, {"method": "gp", "solver": "auto", "intervals": None}),
    ({}, {"solver": "sgd", "batch_size": 4, "learning_rate": "1e-3", "max_iterations": "1e5"}),
    ({"file": "runs/*.csv"}, {"shared": "b1"}),
    (DENSE, {"method": "ols"}),
    (LEVELS, {"model": ["1", "t*u"]}),
]


@pytest.mark.parametrize(("dataset", "fit", "words"), REFUSED, ids=[case[2] for case in REFUSED])
def test_one_mistake_gives_one_problem_with_its_remedy(dataset, fit, words):
    with pytest.raises(InputError) as refusal:
        dataset_from_keys(XY | dataset | {"fits": {"f": fit}})
    assert words in str(refusal.value)
    assert "problems:" not in str(refusal.value)


@pytest.mark.parametrize(("dataset", "fit"), ACCEPTED)
def test_sound_keys_survive_a_snapshot_with_what_was_unset(dataset, fit):
    spec = dataset_from_keys(XY | dataset | {"fits": {"f": fit}})
    again = DatasetSpec.model_validate_json(spec.model_dump_json(exclude_unset=True))
    assert again == spec
    assert again.fits["f"].model_fields_set == set(fit)


def test_every_key_of_every_method_is_in_the_schema():
    used = {key for method in METHODS.values() for key in method.keys}
    assert used | {"method"} == set(FitSpec.model_fields)


def test_problems_of_every_kind_are_listed_together():
    fits = {"a": {"method": "wls"}, "b": {"solver": "x", "model": "1+"}, "c": "line"}
    with pytest.raises(InputError, match="There are 5 problems"):
        dataset_from_keys(XY | {"colour": "red", "fits": fits})


WORDS = st.sampled_from(
    [*DatasetSpec.model_fields, *FitSpec.model_fields, *GenerateSpec.model_fields, *METHODS]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS | st.integers(), inner),
    max_leaves=8,
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.dictionaries(WORDS, VALUES, max_size=3), st.dictionaries(WORDS, VALUES, max_size=3))
def test_any_keys_give_a_study_or_say_why_not(dataset, fit):
    keys = {"datasets": {"d": XY | {"file": "f.csv", "fits": {"f": fit}} | dataset}}
    study, problems = study_from_keys(keys)
    assert all(problem.message for problem in problems)
    if not problems:
        assert study == type(study).model_validate(keys)
