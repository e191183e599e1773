"""A small study that calls for every kind of figure, run through the real analysis."""

import numpy as np
import pandas as pd
import yaml

from regpipe.config.fits import fits_of
from regpipe.config.schema import Study
from regpipe.data.load import load
from regpipe.tables.assess import assess
from regpipe.tables.conclude import conclude
from tests.report import samples

CONFIG = """
title: Every kind of figure
datasets:
  ladder:
    generate: {truth: 1 + 2*x, ranges: {x: [0, 10]}, n: 30, noise: 1.5}
    max_degree: 3
    predict: [5, 12]
    invert: [10, 40]
    fits:
      bayes: {model: line, method: bayes, prior: {b1: {mean: 1.5, sd: 0.3}}}
  descent:
    generate: {truth: 1 + x + x^2 + exp(x) + exp(2*x), ranges: {x: [0, 1]}, n: 100, noise: 0.1}
    fits:
      exact: {model: &terms ["1", x, x^2, exp(x), exp(2*x)]}
      plain:
        {model: *terms, solver: gd, learning_rate: 0.054, tolerance: 0.001, precondition: false}
  drift:
    generate:
      truth: 1e-9*(2 + 0.3*x)
      ranges: {x: [0, 20]}
      n: 80
      noise: 1e-9
      correlation: {length: 1.5}
    labels: {y: "Photocurrent through the second junction, after the lamp has warmed up (A)"}
    fits:
      gp: {model: line, method: gp, kernel: exponential}
  spread:
    generate: {truth: 2*x, ranges: {x: [1, 9]}, n: 90, noise: 0.4*x, outliers: 0.05}
    fits:
      low: {method: quantile, quantile: 0.1}
      median: {method: lad}
      high: {method: quantile, quantile: 0.9}
      huber: {method: huber}
  surface:
    generate: {truth: sin(3*a) + b, ranges: {a: [0, 2], b: [0, 1], c: [0, 1]}, n: 80, noise: 0.1}
    fits:
      plane: {model: linear}
      metric: {method: metric}
  levels:
    file: wells.csv
    x: [time, plate]
    categorical: plate
    y: ln(signal)
    where: well < 2
    fits:
      parallel: {model: linear}
  wells:
    file: wells.csv
    x: time
    y: signal
    y_error: 0.1
    group_by: well
    fits:
      own: {model: A*exp(-time/tau)}
      common: {model: A*exp(-time/tau), shared: tau}
"""


def write_wells(folder, wells=5):
    well, time = np.repeat(np.arange(wells), 12), np.tile(np.linspace(0, 6, 12), wells)
    signal = (10 + well % 7) * np.exp(-time / 3) + np.random.default_rng(3).normal(
        0, 0.1, len(well)
    )
    plate = np.where(well % 2, "north", "south")
    frame = pd.DataFrame({"well": well, "plate": plate, "time": time, "signal": signal})
    frame.to_csv(folder / "wells.csv", index=False)


def analyse(study, name, folder):
    spec = study.datasets[name]
    for data in load(name, spec, folder, study.seed):
        yield data, conclude(data, spec, assess(data, spec, study, fits=list(fits_of(spec))))


def run(folder):
    """The study and its sections."""
    write_wells(folder)
    study = Study.model_validate(yaml.safe_load(CONFIG))
    return study, [
        samples.section(data, found, drawn=True)
        for name in study.datasets
        for data, found in analyse(study, name, folder)
    ]
