"""The keys that describe the errors: their forms, and which of them combine."""

import numpy as np
import pytest

from regpipe import InputError
from regpipe.config.check import dataset_from_keys
from regpipe.config.fits import fits_of
from regpipe.config.load import load_config
from regpipe.config.schema import CommonError, DatasetSpec

COMMON = {"common": "2%"}


def spec_of(keys, fit=None):
    return dataset_from_keys({"x": "t", "y": "v", **keys, "fits": {"f": fit} if fit else {}})


def test_yaml_python_and_a_snapshot_give_the_same_parts(tmp_path):
    path = tmp_path / "config.yaml"
    keys = "file: f.csv, x: t, y: v, y_error: [0.1, 3%, {common: 2%}], x_error: {common: 0.5}"
    path.write_text(f"datasets:\n  d: {{{keys}}}\n")
    given = spec_of({"y_error": [0.1, "3%", COMMON], "x_error": {"common": np.float64(0.5)}})
    snapshot = DatasetSpec.model_validate_json(given.model_dump_json(exclude_unset=True))
    for spec in (load_config(path).study.datasets["d"], given, snapshot):
        assert spec.y_error == ("0.1", "3%", CommonError(common="2%"))
        assert spec.x_error == CommonError(common="0.5")


@pytest.mark.parametrize("key", ["y_error", "x_error"])
@pytest.mark.parametrize(
    "value", [[], [[1]], True, np.ones(3), {"common": None}, [{"comon": 1}], {"t": {"a": 1}}]
)
def test_a_wrong_form_gets_one_message(key, value):
    with pytest.raises(InputError, match=f"^{key}: This must be a number, a percentage[^\n]*$"):
        spec_of({key: value})


@pytest.mark.parametrize(
    ("keys", "fit", "message"),
    [
        ({"out_of": 5, "noise": "even"}, None, "makes the noise binomial"),
        ({"out_of": 5, "y_error": 1}, None, "y_error: `out_of` describes the errors"),
        ({"noise": "poisson", "replicate_of": "s"}, None, "replicate_of: `noise: poisson`"),
        ({"noise": "even", "covariance": "c.csv"}, None, "covariance: `noise: even`"),
        ({"noise": "growing", "x_error": 1}, None, "x_error: `noise: growing`"),
        ({"replicate_of": "s", "y_error": COMMON}, None, "does not combine"),
        ({"replicate_of": "s", "group_by": "s"}, None, "a single sample"),
        ({"x_error": 1, "y_error": COMMON}, None, "own `y_error` too"),
        ({"x": ["t", "u"], "x_error": COMMON}, None, "whose error"),
        ({"x_error": {"common": [1, 2]}}, None, "takes one error and stands alone"),
        ({"y_error": COMMON}, {"method": "wls"}, "not only a common one"),
        ({"x_error": COMMON}, {"method": "odr"}, "not only a common one"),
        ({"y_error": [1, COMMON]}, {"method": "gp"}, "an error that all points share"),
        ({"replicate_of": "s"}, {"method": "huber"}, "to be independent"),
        ({"replicate_of": "s"}, {"standard_errors": "hc3"}, "these share errors"),
    ],
)
def test_keys_that_do_not_combine(keys, fit, message):
    with pytest.raises(InputError, match=message):
        spec_of(keys, fit)


@pytest.mark.parametrize(
    ("keys", "last"),
    [
        ({"noise": "even", "x_error": 1}, ["poly2", "poly3", "formula"]),
        ({"noise": "growing", "replicate_of": "s"}, ["poly2", "poly3", "formula"]),
        ({"y_error": [1, COMMON], "x_error": 1, "covariance": "c"}, ["poly2", "poly3", "formula"]),
        ({"noise": "proportional"}, ["poly5", "formula", "smooth"]),
        ({"noise": "poisson", "errors": "relative"}, ["poly5", "formula", "smooth"]),
        ({"out_of": "n"}, ["poly3", "formula", "smooth"]),
    ],
)
def test_the_default_fits_suit_the_noise(keys, last):
    assert list(fits_of(spec_of(keys)))[-3:] == last
