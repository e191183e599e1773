"""Experiments whose figures would go into a paper, run through the real analysis."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from regpipe.config.check import dataset_from_keys
from regpipe.config.fits import fits_of
from regpipe.config.schema import Settings
from regpipe.data.load import from_frame
from regpipe.figures.subject import Subject
from regpipe.figures.view import View
from regpipe.tables.assess import assess
from regpipe.tables.conclude import conclude

DATA = Path(__file__).parents[2] / "data"
DOSES = np.r_[0, 0.01 * 3.0 ** np.arange(8)]
LONG = "Staurosporine analogue in HEK293T cells after 48 hours without serum, second batch, dish {}"
WELLS = [f"{row}{column}" for row in "ABCDEFGH" for column in range(1, 13)]


def analysed(frame, confidence=0.95, name="assay", **keys):
    spec, settings = dataset_from_keys(keys), Settings(confidence=confidence)
    (data,) = from_frame(frame, spec, name)
    found = assess(data, spec, settings, list(fits_of(spec)))
    return data, conclude(data, spec, found, confidence)


def subject_of(data, found):
    return Subject(data, View(found.tables), found.pictures, found.sketches)


def noise(sd, size):
    return np.random.default_rng(4).normal(0, sd, size)


def dose_frame(names, ec50=None):
    ec50 = np.geomspace(0.1, 3, len(names)) if ec50 is None else ec50
    dose = np.tile(DOSES, 2 * len(names))
    y = 5 + 95 / (1 + (dose / np.repeat(ec50, 2 * len(DOSES))) ** 1.2) + noise(3, len(dose))
    return pd.DataFrame({"drug": np.repeat(names, 2 * len(DOSES)), "dose": dose, "alive": y})


def dose_response(frame, **keys):
    labels = {"dose": "Concentration (µM)", "alive": "Viability (%)"}
    keys = {"labels": labels, "fits": {"hill": {"model": "hill"}}} | keys
    return analysed(frame, x="dose", y="alive", **keys)


@cache
def drugs(count, label="drug {}"):
    return dose_response(dose_frame([label.format(k) for k in range(count)]), group_by="drug")


@cache
def plate(plates=1):
    """The 30th well is far less sensitive than the rest."""
    names = [f"plate{k}, " * (plates > 1) + well for k in range(plates) for well in WELLS]
    ec50 = np.where(np.arange(len(names)) == 29, 1.5, 0.5)
    return dose_response(dose_frame(names, ec50), group_by="drug")


@cache
def blunder():
    frame = dose_frame(["a"], [0.5])
    frame.loc[4, "alive"] += 35
    return dose_response(frame)


@cache
def inhibition(*x):
    s, i = (part.ravel() for part in np.meshgrid([1, 2, 4, 6, 8, 12, 16, 20], [0, 2.5, 5, 10]))
    frame = pd.DataFrame({"s": s, "i": i, "v": 10 * s / (3 * (1 + i / 2) + s) + noise(0.1, 32)})
    fits = {"competitive": {"model": "Vmax*s/(Km*(1 + i/Ki) + s)"}}
    return analysed(frame, x=x, y="v", labels={"i": "Inhibitor (nM)"}, fits=fits)


@cache
def spectrum():
    frame = pd.read_csv(DATA / "spectrum.txt", sep="\t", comment="#")
    model = "A1*exp(-(x - m1)^2/(2*s^2)) + A2*exp(-(x - m2)^2/(2*s^2)) + B*exp(-(x - 180)/L)"
    fit = {"model": model, "start": {"A1": 60, "A2": 25, "m1": 241, "m2": 255, "s": 5, "B": 6}}
    return analysed(frame, x="Channel", y="Counts", noise="poisson", fits={"peaks": fit})


@cache
def lake(model="line"):
    fit = {"model": model, "method": "gp", "kernel": "exponential", "nugget": False}
    labels = {"year": "Year", "level": "Level (ft)"}
    frame = pd.read_csv(DATA / "lake_huron.csv")
    return analysed(frame, x="year", y="level", labels=labels, fits={"gp": fit})
