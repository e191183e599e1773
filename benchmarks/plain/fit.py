"""One fit, with its table and figure, as a user would script it for Snakemake."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.api as sm

job = globals()["snakemake"]
frame = pd.read_csv(job.input[0]).sort_values("x")
design = np.vander(frame["x"], int(job.wildcards.degree) + 1, increasing=True)
result = sm.OLS(frame["y"], design).fit()
band = result.get_prediction(design).conf_int()

figure, (top, bottom) = plt.subplots(2, sharex=True)
top.plot(frame["x"], frame["y"], ".", frame["x"], result.fittedvalues)
top.fill_between(frame["x"], *band.T, alpha=0.3)
bottom.plot(frame["x"], result.resid, ".")
page = Path(job.output[0])
figure.savefig(page.with_suffix(".svg"))
result.params.to_csv(page.with_suffix(".csv"))
page.write_text(result.summary().as_html() + page.with_suffix(".svg").read_text())
