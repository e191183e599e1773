"""Each named model written apart with numpy, and its derived values as measures of the curve."""

import inspect
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy import exp, geomspace, inf, linspace, log, pi, sqrt
from scipy import constants, special, stats
from scipy.integrate import quad
from scipy.optimize import brentq, minimize_scalar

R = constants.R
NEAR, FAR = 1e-24, 1e12


@dataclass
class Law:
    """The defaults of `curve` are the truth. A measure takes the curve and the fitted values."""

    x: np.ndarray
    curve: object
    measures: dict = field(default_factory=dict)
    noise: float = 0.01  # of the curve's range
    units: str = "xy"  # the axes that may be in any unit

    @property
    def truth(self):
        parameters = list(inspect.signature(self.curve).parameters.values())[1:]
        return {one.name: float(one.default) for one in parameters}


def where(f, level, low=1e-6, high=1e3):
    return brentq(lambda x: f(x) - level, low, high, xtol=1e-13)


def slope(f, x, step=1e-5):
    return (f(x + step) - f(x - step)) / (2 * step)


def summit(f, low=1e-3, high=30):
    grid = linspace(low, high, 400)
    at = np.argmax([f(x) for x in grid])
    return minimize_scalar(lambda x: -f(x), bracket=grid[at - 1 : at + 2]).x


def integral(f, low=0.0):
    ends = [low, 1, 3, 5, 8, 30, inf]
    return sum(quad(f, *pair)[0] for pair in pairwise(ends))


def halfway(f, p, high=1e3):
    return where(f, (f(NEAR) + f(FAR)) / 2, high=high)


def span(f, p):
    return abs(f(FAR) - f(NEAR))


def first_slope(f, p):
    return slope(f, 0.0)


def steepest(f, p):
    return slope(f, summit(lambda x: slope(f, x, 1e-3)))


def one_over_e(f, p):
    return where(f, f(FAR) + (f(0) - f(FAR)) / np.e)


def doubling_at(x):
    return lambda f, p: log(2) / slope(lambda t: log(f(t)), x)


def terminal_half_life(f, p):
    return where(f, f(150) / 2, 150, 300) - 150


def fwhm(f, p):
    top = summit(f)
    half = (f(top) + p["c"]) / 2
    return where(f, half, top, top + 10) - where(f, half, 1e-3, top)


def area(f, p):
    return integral(lambda x: f(x) - p["c"], -inf)


def moment(f, p, power, about=0.0):
    weighted = quad(lambda x: (x - about) ** power * (f(x) - p["c"]), -10, 60, points=[4, 8])[0]
    return weighted / p["area"]


def period(f, p):
    grid = linspace(0, 10, 1001)
    rising = np.flatnonzero((f(grid[:-1]) < p["c"]) & (f(grid[1:]) >= p["c"]))
    return np.diff([where(f, p["c"], grid[k], grid[k + 1]) for k in rising[:2]])[0]


def decrement(f, p):
    return log((f(1) - p["c"]) / (f(1 + period(f, p)) - p["c"]))


def bound(x, sites, Kd):
    """The share of the sites that a total ligand x fills."""
    return (sites + x + Kd - sqrt((sites + x + Kd) ** 2 - 4 * sites * x)) / (2 * sites)


def progress(x, S0=10, Km=3, Vmax=1.5):
    return S0 - Km * special.wrightomega(log(S0 / Km) + (S0 - Vmax * x) / Km)


def baranyi(x, y0=3, rise=9, mu=1.2, lag=3):
    adjusted = x + log(exp(-mu * x) + exp(-mu * lag) - exp(-mu * (x + lag))) / mu
    return y0 + mu * adjusted - log(1 + np.expm1(mu * adjusted) / exp(rise))


def bateman(x, C0=10, ka=1.4, ke=0.2):
    return C0 * ka * (exp(-ke * x) - exp(-ka * x)) / (ka - ke)


def infusion(x, Css=8, ke=0.3, duration=4.2):
    return Css * -np.expm1(-ke * np.minimum(x, duration)) * exp(-ke * np.maximum(x - duration, 0))


def pseudo_voigt(x, height=5, eta=0.4, centre=5, fwhm=1.5, c=1):
    shapes = stats.cauchy(0, fwhm / 2), stats.norm(0, fwhm / 2 / stats.chi(2).median())
    lorentzian, gaussian = (shape.pdf(x - centre) / shape.pdf(0) for shape in shapes)
    return height * (eta * lorentzian + (1 - eta) * gaussian) + c


def planck(x, A=1e16, T=5000):
    return A / x**5 / np.expm1(constants.h * constants.c / (constants.k * 1e-9 * x * T))


def frap(x, F0=0.2, A=0.7, tau_D=1.5):
    u = 2 * tau_D / np.maximum(x, 1e-300)
    return F0 + A * (special.i0e(u) + special.i1e(u))


def eyring(x, dS=-60, dH=55e3):
    return constants.k * x / constants.h * exp(dS / R) * exp(-dH / (R * x))


def melt(x, folded=-20, unfolded=-4, dH=3e5, Tm=330):
    K = exp(-dH * (1 - x / Tm) / (R * x))
    return (folded + unfolded * K) / (1 + K)


def one_term(f, p, amplitude):
    """The half-life of what is left of a sum of decays without this term."""
    return halfway(lambda x: f(x, **{amplitude: 0}), p)


TIMES = linspace(0, 10, 40)
DOSES = np.r_[0, 0, geomspace(0.02, 100, 38)]
HOURS = np.r_[0, geomspace(0.1, 24, 39)]
SCAN = linspace(0.1, 10, 100)
HALF = {"x50": halfway}
PEAK = {"fwhm": fwhm, "area": area}
BOLUS = {"half_life": terminal_half_life, "auc": lambda f, p: integral(f)}
ORAL = BOLUS | {"tmax": lambda f, p: summit(f), "cmax": lambda f, p: f(summit(f))}

LAWS = {
    "michaelis_menten": Law(
        DOSES, lambda x, Vmax=7, Km=2: Vmax * x / (Km + x), {"efficiency": first_slope}
    ),
    "substrate_inhibition": Law(
        DOSES,
        lambda x, Vmax=7, Km=1, Ki=25: Vmax * x / (Km + x * (1 + x / Ki)),
        {"x_opt": lambda f, p: summit(f), "v_opt": lambda f, p: f(summit(f))},
    ),
    "hill_kinetics": Law(DOSES, lambda x, Vmax=7, K=2, n=2.4: Vmax * x**n / (K**n + x**n)),
    "morrison": Law(
        TIMES,
        lambda x, v0=5, E=3, Ki=0.3: v0 * (1 - bound(x, E, Ki)),
        {"ic50": lambda f, p: where(f, f(0) / 2)},
    ),
    "progress_curve": Law(
        2 * TIMES, progress, {"initial_rate": first_slope, "half_time": halfway}, noise=0.004
    ),
    "burst": Law(
        TIMES,
        lambda x, A=3, k=1.2, v=0.3: v * x - A * np.expm1(-k * x),
        {"initial_rate": first_slope},
    ),
    "first_order": Law(
        TIMES, lambda x, A=5, k=0.4: A * exp(-k * x), {"half_life": halfway, "tau": one_over_e}
    ),
    "second_order": Law(TIMES, lambda x, A=5, k=0.2: 1 / (1 / A + k * x), {"half_life": halfway}),
    "exponential_rise": Law(
        TIMES,
        lambda x, plateau=5, k=0.4: -plateau * np.expm1(-k * x),
        {"half_time": halfway, "initial_rate": first_slope},
    ),
    "avrami": Law(
        TIMES,
        lambda x, plateau=2, k=0.25, n=3: -plateau * np.expm1(-((k * x) ** n)),
        {"half_time": halfway},
    ),
    "arrhenius": Law(linspace(280, 340, 20), lambda x, A=1e9, Ea=52e3: A * exp(-Ea / (R * x))),
    "eyring": Law(
        linspace(280, 340, 20),
        eyring,
        {"dG_298": lambda f, p: -R * 298.15 * log(f(298.15) * constants.h / constants.k / 298.15)},
    ),
    "one_site": Law(DOSES, lambda x, Bmax=7, Kd=2: Bmax * x / (Kd + x)),
    "one_site_total": Law(DOSES, lambda x, Bmax=7, Kd=2, NS=0.05: Bmax * x / (Kd + x) + NS * x),
    "two_site": Law(
        DOSES,
        lambda x, Bmax1=3, Kd1=0.2, Bmax2=5, Kd2=12: Bmax1 * x / (Kd1 + x) + Bmax2 * x / (Kd2 + x),
        {"Bmax": span},
    ),
    "tight_binding": Law(
        TIMES,
        lambda x, Bmax=5, P=3, Kd=0.3: Bmax * bound(x, P, Kd),
        {"x50": lambda f, p: where(f, p["Bmax"] / 2)},
    ),
    "langmuir": Law(DOSES, lambda x, qmax=7, K=0.4: qmax * x / (1 / K + x), HALF),
    "freundlich": Law(TIMES, lambda x, Kf=3, n=2.5: Kf * x ** (1 / n)),
    "stern_volmer": Law(TIMES, lambda x, F0=90, Ksv=0.4: F0 / (1 + Ksv * x), HALF),
    "ph_titration": Law(
        TIMES + 2,
        lambda x, acid=0.9, base=0.2, pKa=6.4: (
            acid + (base - acid) * special.expit(log(10) * (x - pKa))
        ),
        units="y",
    ),
    "thermal_melt": Law(linspace(290, 365, 40), melt),
    "hill": Law(
        DOSES,
        lambda x, bottom=5, top=95, ec50=2, slope=-1.3: (
            bottom + (top - bottom) * special.expit(slope * log(x / ec50))
        ),
        {"span": span},
    ),
    "hill_log": Law(
        linspace(-9, -3, 30),
        lambda x, bottom=5, top=95, log_ec50=-6.2, slope=-1.3: (
            bottom + (top - bottom) * special.expit(log(10) * slope * (x - log_ec50))
        ),
        {
            "ec50": lambda f, p: 10 ** where(f, (f(-FAR) + f(FAR)) / 2, -9, -3),
            "span": lambda f, p: f(-FAR) - f(FAR),
        },
        units="y",
    ),
    "asymmetric_hill": Law(
        DOSES,
        lambda x, y_inf=3, y0=0.1, scale=0.8, slope=2, asymmetry=0.45: (
            y_inf + (y0 - y_inf) * (1 + (x / scale) ** slope) ** -asymmetry
        ),
        {"ec50": halfway},
        noise=0.004,
    ),
    "emax": Law(DOSES, lambda x, E0=120, Emax=-40, ec50=3: E0 + Emax * x / (ec50 + x)),
    "boltzmann": Law(
        TIMES,
        lambda x, bottom=1, top=4, x50=4, width=-0.7: (
            bottom + (top - bottom) * special.expit((x - x50) / width)
        ),
        {
            "span": lambda f, p: f(-FAR) - f(FAR),
            "max_slope": lambda f, p: -steepest(lambda x: -f(x), p),
        },
    ),
    "probit": Law(TIMES, lambda x, x50=4, sigma=1.5: special.ndtr((x - x50) / sigma), units="x"),
    "linear_quadratic": Law(
        TIMES,
        lambda x, alpha=0.2, beta=0.03: exp(-x * (alpha + beta * x)),
        # The dose at which both terms kill alike.
        {"alpha_beta": lambda f, p: where(lambda x: log(f(x)) / x, 2 * slope(f, 0), 1, 50)},
        units="x",
    ),
    "exponential_growth": Law(
        TIMES, lambda x, A=2, k=0.3: A * exp(k * x), {"doubling_time": doubling_at(1)}
    ),
    "logistic": Law(
        TIMES,
        lambda x, K=8, r=1.1, x50=4: K * special.expit(r * (x - x50)),
        {"doubling_time": doubling_at(-30), "max_slope": steepest},
    ),
    "gompertz": Law(
        2.4 * TIMES,
        lambda x, base=0.1, rise=1.5, rate=0.25, lag=5: (
            base + rise * exp(-exp(rate * np.e / rise * (lag - x) + 1))
        ),
        {
            "plateau": lambda f, p: f(FAR),
            "inflection": lambda f, p: summit(lambda x: slope(f, x, 1e-3)),
        },
    ),
    "richards": Law(
        TIMES,
        lambda x, K=8, nu=2.5, r=1.5, inflection=5: (
            K * (1 + nu * exp(r * (inflection - x))) ** (-1 / nu)
        ),
        {"max_slope": steepest},
    ),
    "baranyi": Law(
        1.6 * TIMES,
        baranyi,
        {
            "plateau": lambda f, p: f(100),
            "doubling_time": lambda f, p: log(2) / slope(lambda x: f(x, rise=200), 50),
        },
        units="x",
    ),
    "von_bertalanffy": Law(
        TIMES + 1, lambda x, L_inf=60, K=0.3, t0=-0.8: -L_inf * np.expm1(-K * (x - t0))
    ),
    "weibull": Law(
        TIMES,
        lambda x, plateau=95, scale=3, shape=1.7: (
            plateau * stats.weibull_min.cdf(x, shape, 0, scale)
        ),
        {"half_time": halfway},
    ),
    "power_law": Law(TIMES + 1, lambda x, A=3, n=-0.75: A * x**n),
    "one_compartment": Law(HOURS, lambda x, C0=10, ke=0.2: C0 * exp(-ke * x), BOLUS),
    "two_compartment": Law(
        HOURS,
        lambda x, A=4, alpha=1.6, B=6, beta=0.12: A * exp(-alpha * x) + B * exp(-beta * x),
        {
            "C0": lambda f, p: f(0),
            "half_life_alpha": lambda f, p: one_term(f, p, "B"),
            "half_life_beta": terminal_half_life,
            "auc": BOLUS["auc"],
        },
    ),
    "oral_dose": Law(HOURS, bateman, ORAL),
    "oral_dose_lag": Law(
        HOURS,
        lambda x, C0=10, ka=1.4, ke=0.2, lag=0.5: bateman(np.maximum(x - lag, 0), C0, ka, ke),
        ORAL,
    ),
    "infusion": Law(HOURS, infusion, BOLUS | {"cmax": ORAL["cmax"]}),
    "exponential_decay": Law(
        TIMES,
        lambda x, A=-5, tau=2, c=7: A * exp(-x / tau) + c,
        {"half_life": halfway, "rate": lambda f, p: 1 / one_over_e(f, p)},
    ),
    "biexponential": Law(
        HOURS,
        lambda x, A1=4, tau1=0.4, A2=3, tau2=5, c=1: A1 * exp(-x / tau1) + A2 * exp(-x / tau2) + c,
        {
            "half_life1": lambda f, p: one_term(f, p, "A2"),
            "half_life2": lambda f, p: one_term(f, p, "A1"),
            "fraction1": lambda f, p: (f(0, A2=0) - f(FAR)) / (f(0) - f(FAR)),
            "mean_tau": lambda f, p: integral(lambda x: f(x, c=0)) / f(0, c=0),
        },
    ),
    "stretched_exponential": Law(
        HOURS,
        lambda x, A=5, tau=2, beta=0.6: A * exp(-((x / tau) ** beta)),
        {"half_life": halfway, "mean_tau": lambda f, p: integral(f) / f(0)},
    ),
    "inversion_recovery": Law(
        TIMES,
        lambda x, M0=50, f=1.9, T1=1.8: M0 - M0 * f * exp(-x / T1),
        {"null_time": lambda f, p: where(f, 0)},
    ),
    "gaussian": Law(
        SCAN,
        lambda x, height=-5, centre=4, sigma=0.6, c=8: (
            height * exp(-0.5 * ((x - centre) / sigma) ** 2) + c
        ),
        {"fwhm": lambda f, p: fwhm(lambda x: f(x, height=1), p), "area": area},
    ),
    "lorentzian": Law(
        SCAN,
        lambda x, height=5, centre=4, half_width=0.6, c=1: (
            height * half_width**2 / (half_width**2 + (x - centre) ** 2) + c
        ),
        PEAK,
    ),
    "voigt_peak": Law(
        SCAN,
        lambda x, area=5, centre=4, sigma=0.5, half_width=0.4, c=1: (
            area * special.voigt_profile(x - centre, sigma, half_width) + c
        ),
        {"height": lambda f, p: f(summit(f)) - p["c"], "fwhm": fwhm},
    ),
    "pseudo_voigt": Law(SCAN, pseudo_voigt, {"area": area}),
    "tailed_peak": Law(
        SCAN,
        lambda x, area=5, tau=0.8, sigma=0.3, centre=3, c=1: (
            area * stats.exponnorm.pdf(x, tau / sigma, centre, sigma) + c
        ),
        {
            "centroid": lambda f, p: moment(f, p, 1),
            "sd": lambda f, p: sqrt(moment(f, p, 2, moment(f, p, 1))),
        },
    ),
    "lognormal_peak": Law(
        SCAN,
        lambda x, height=5, centre=2.5, sigma=0.4, c=1: (
            height * exp(-0.5 * (log(x / centre) / sigma) ** 2) + c
        ),
        {"fwhm": fwhm, "area": lambda f, p: integral(lambda x: f(x, c=0))},
    ),
    "fano": Law(
        SCAN,
        lambda x, A=2, q=-1.8, centre=5, half_width=0.4, c=1: (
            A * (q * half_width + x - centre) ** 2 / (half_width**2 + (x - centre) ** 2) + c
        ),
        {"x_peak": lambda f, p: summit(f), "x_dip": lambda f, p: summit(lambda x: -f(x))},
    ),
    "planck": Law(linspace(250, 2000, 40), planck, {"x_peak": lambda f, p: summit(f, 250, 2000)}),
    "sine": Law(
        SCAN,
        lambda x, A=2, frequency=0.7, phase=-2, c=1: A * np.sin(2 * pi * frequency * x + phase) + c,
        {"period": period},
    ),
    "damped_sine": Law(
        SCAN,
        lambda x, A=2, tau=4, frequency=0.7, phase=2.5, c=1: (
            A * exp(-x / tau) * np.sin(2 * pi * frequency * x + phase) + c
        ),
        {
            "period": period,
            "half_life": lambda f, p: log(2) * period(f, p) / decrement(f, p),
            "Q": lambda f, p: pi / decrement(f, p),
        },
    ),
    "resonance": Law(
        SCAN,
        lambda x, A=2, f0=4, Q=8: A * f0**2 / np.abs(f0**2 - x**2 + 1j * x * f0 / Q),
        # Between the frequencies at which the power absorbed is half its greatest.
        {"bandwidth": lambda f, p: fwhm(lambda x: (x * f(x)) ** 2, {"c": 0})},
    ),
    "low_pass": Law(DOSES, lambda x, gain=10, cutoff=3: gain / np.abs(1 + 1j * x / cutoff)),
    "single_slit": Law(
        SCAN,
        lambda x, height=5, centre=5, width=1.3, c=0.4: (
            height * np.sinc((x - centre) / width) ** 2 + c
        ),
        {"fwhm": fwhm},
    ),
    "diffusion_profile": Law(
        TIMES,
        lambda x, bulk=0.2, surface=1.1, Dt=3: (
            surface - (surface - bulk) * special.erf(x / sqrt(4 * Dt))
        ),
        {"length": lambda f, p: where(f, f(FAR) + (f(0) - f(FAR)) * special.erfc(1))},
    ),
    "fcs": Law(
        geomspace(1e-3, 1e3, 80),
        lambda x, N=4, tau_D=0.3, kappa=4, c=1: (
            c + (1 + x / tau_D / kappa**2) ** -0.5 / (1 + x / tau_D) / N
        ),
        {"G0": span},
        noise=0.001,
    ),
    "frap": Law(HOURS, frap, {"plateau": lambda f, p: f(FAR), "half_time": halfway}),
    "van_deemter": Law(
        TIMES + 0.5,
        lambda x, A=2, B=4, C=0.6: A + B / x + C * x,
        {
            "x_opt": lambda f, p: summit(lambda x: -f(x)),
            "H_min": lambda f, p: f(summit(lambda x: -f(x))),
        },
    ),
    "herschel_bulkley": Law(DOSES, lambda x, yield_stress=8, K=2, n=0.6: yield_stress + K * x**n),
    "cross_viscosity": Law(
        geomspace(1e-3, 1e3, 40),
        lambda x, eta_inf=3, eta0=40, tau=2, m=0.8: (
            (eta0 + eta_inf * (tau * x) ** m) / (1 + (tau * x) ** m)
        ),
    ),
    "diode": Law(linspace(0, 0.6, 40), lambda x, Is=1e-8, nVt=0.045: Is * np.expm1(x / nVt)),
    "langevin": Law(
        linspace(-10, 10, 41),
        lambda x, Ms=3, H0=1.2: (
            Ms * special.spherical_in(1, x / H0) / special.spherical_in(0, x / H0)
        ),
        {"susceptibility": first_slope},
    ),
}
