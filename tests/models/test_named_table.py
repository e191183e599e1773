"""Every row of the table of named models, against numpy and scipy."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares

import regpipe
from regpipe.models.named import NAMED_MODELS
from tests.models.laws import LAWS

UNITS = [(1.0, 1.0), (1e-9, 1e9), (1e9, 1e-9)]
RISING = [("bottom", "top"), ("ke", "ka"), ("tau1", "tau2"), ("Kd1", "Kd2")]
APPROXIMATE = {("voigt_peak", "fwhm"): 3e-4}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
every_model = pytest.mark.parametrize("name", NAMED_MODELS)


def readings(law, seed=1):
    y = law.curve(law.x)
    return y + np.random.default_rng(seed).normal(0, law.noise * np.ptp(y), len(y))


def from_the_truth(law, y):
    """scipy's parameters, and their sum of squares."""
    truth = np.array(list(law.truth.values()))

    def residuals(ratios):
        return (law.curve(law.x, *ratios * truth) - y) / np.ptp(y)

    found = least_squares(residuals, np.ones(len(truth)), xtol=1e-14, ftol=1e-14, gtol=1e-14)
    return dict(zip(law.truth, found.x * truth, strict=True)), 2 * found.cost * np.ptp(y) ** 2


def units_of(law):
    return [(x if "x" in law.units else 1.0, y if "y" in law.units else 1.0) for x, y in UNITS]


@cache
def fitted(name):
    """The statistics and the estimates, with a row for each pair of units."""
    law = LAWS[name]
    frame = pd.concat(
        pd.DataFrame({"t": law.x * x, "y": readings(law) * y, "units": k})
        for k, (x, y) in enumerate(units_of(law))
    )
    fit = regpipe.fit(frame, x="t", y="y", group_by="units", model=name, method="ols")
    estimates = fit.coefficients.pivot(index="group", columns="parameter", values="estimate")
    return fit.statistics, estimates


@every_model
def test_it_reaches_the_minimum_in_any_units(name):
    law, (statistics, estimates) = LAWS[name], fitted(name)
    expected, squares = from_the_truth(law, readings(law))
    assert list(statistics["status"]) == ["ok"] * len(UNITS), list(statistics["message"])
    assert set(statistics["model"]) == {name}
    assert dict(estimates.iloc[0][list(expected)]) == pytest.approx(expected, rel=1e-4)
    for (x, y), (_, values) in zip(
        units_of(law), estimates[list(expected)].iterrows(), strict=True
    ):
        residuals = law.curve(law.x * x, **values) / y - readings(law)
        assert residuals @ residuals == pytest.approx(squares, rel=1e-6)


@every_model
def test_it_has_the_conventional_orientation_in_any_units(name):
    truth, (_, estimates) = LAWS[name].truth, fitted(name)
    for parameter in truth.keys() - {"dS"}:  # the sign of an entropy depends on the rate's unit
        assert (np.sign(estimates[parameter]) == np.sign(truth[parameter])).all()
    for low, high in [("beta", "alpha")] if name == "two_compartment" else RISING:
        if {low, high} <= truth.keys():
            assert (estimates[low] < estimates[high]).all()


@every_model
def test_derived_values_are_measures_of_the_curve(name):
    law, values = LAWS[name], fitted(name)[1].iloc[0]
    assert law.measures.keys() == NAMED_MODELS[name].derived.keys()
    parameters = dict(values[list(law.truth)])
    for derived, measure in law.measures.items():
        expected = measure(partial(law.curve, **parameters), parameters)
        tolerance = APPROXIMATE.get((name, derived), 1e-6)
        assert values[derived] == pytest.approx(expected, rel=tolerance), derived


@pytest.mark.parametrize("name", ["infusion", "oral_dose_lag", "sine", "van_deemter", "fano"])
def test_the_predictor_may_have_a_parameters_name(name):
    law = LAWS[name]
    x, expected = list(law.truth)[-1], from_the_truth(law, readings(law))[0]
    frame = pd.DataFrame({x: law.x, "y": readings(law)})
    rows = regpipe.fit(frame, x=x, y="y", model=name, method="ols").coefficients
    assert dict(rows.set_index("parameter")["estimate"][list(expected)]) == pytest.approx(
        expected, rel=1e-4
    )
