# The example study. Run it with `snakemake`, then open reports/report.html.
# For your own data, `regpipe init my_data.csv` writes a config; docs/config.md lists every key.

title: A tour of regpipe
seed: 1            # every random draw derives from this and the dataset's name
confidence: 0.95

datasets:

  # A file goes in, and a formula comes out. `file`, `x` and `y` are enough.
  enzyme:
    file: data/puromycin.csv   # paths are relative to this file; data/README.md has the sources
    x: conc
    y: rate
    labels: {conc: Substrate (ppm), rate: Rate (counts/min²)}
    axes: {conc: linear}       # a dilution series would otherwise get a logarithmic axis
    predict: [0.5, 2.0]        # the second lies outside the data, and is flagged

  # Which herbicide is the more potent, and by how much? The zero dose needs no special care.
  herbicides:
    file: data/mustard.csv
    x: dose
    y: dry_matter
    group_by: herbicide
    reference: Glyphosate
    labels: {dose: Dose (g/ha), dry_matter: Dry matter (g/pot)}
    fits:
      hill: {model: hill, shared: [top, bottom]}   # `regpipe models` lists the named models

  # A calibration curve for each of 11 runs. In some the scatter grows, and regpipe finds that.
  elisa:
    file: data/dnase.csv
    x: conc
    y: density
    group_by: Run
    replicate_of: conc         # two readings of one standard are not independent
    invert: [0.9]              # which concentration gives this reading?
    labels: {conc: DNase concentration, density: Optical density}
    fits:
      hill: {model: hill}

  # One exponential or two? Six people choose together, and each value gets a mean across them.
  indometacin:
    file: data/indometh.csv
    x: time
    y: conc
    group_by: Subject
    noise: proportional
    axes: {conc: log}
    labels: {time: Time (h), conc: Plasma concentration (µg/ml)}
    fits:
      one_compartment: {model: one_compartment}
      two_compartments: {model: two_compartment}

  # Deaths out of a number of trials, with a second predictor. Does the sex matter?
  moths:
    file: data/budworm.csv
    x: [dose, male]
    y: dead
    out_of: moths
    labels: {dose: Dose (µg)}
    fits:
      alike: {model: 1/(1 + (ld50/dose)^slope)}   # names that are not under `x` are parameters
      by_sex:
        model: 1/(1 + (ld50*ratio^male/dose)^slope)
        derived: {ld50_male: ld50*ratio}

  # 23 of the 40 motors outlasted the test. A cell such as `>8064` counts as the limit that it is.
  motors:
    file: data/motors.csv
    x: temp
    y: log10(hours)
    predict: [130]
    labels: {temp: Temperature (°C)}
    fits:
      arrhenius:
        model: a + Ea/(ln(10)*k*(temp + 273.15))
        let: {k: 8.617333e-5}   # Boltzmann's constant, which puts Ea in eV

  # With errors in x too, the default method is `odr`.
  both_errors:
    file: data/pearson_york.csv
    x: x
    y: y
    x_error: sx
    y_error: sy
    fits:
      york: {model: line}
      y_errors_only: {model: line, method: wls}

  # Neighbouring years are alike, so least squares overstates how well the trend is known.
  lake:
    file: data/lake_huron.csv
    x: year
    y: level
    labels: {year: Year, level: Level (ft)}
    fits:
      independent: {model: line}
      correlated: {model: line, method: gp, kernel: exponential, nugget: false}

  # The scatter grows with income. A fit with no `method` finds that, and quantiles describe it.
  food:
    file: data/engel.csv
    x: income
    y: foodexp
    labels: {income: Income (francs), foodexp: Spent on food (francs)}
    fits:
      power_law: {model: a*income^b}
      least_squares: {model: line, method: ols}   # a named method is the textbook's
      lower_tenth: {model: a*income^b, method: quantile, quantile: 0.1}
      median: {model: a*income^b, method: lad}
      upper_tenth: {model: a*income^b, method: quantile, quantile: 0.9}

  # No simple formula fits this. Smoothers choose their own smoothness.
  crash:
    file: data/motorcycle.csv
    x: times
    y: accel
    labels: {times: Time (ms), accel: Acceleration (g)}
    fits:
      cubic: {model: poly(3)}
      spline: {method: spline}
      local: {method: local}

  # Generated data have a known truth, so fits can be tested on fresh draws of it.
  straight:
    generate: {truth: 1 + 2*x, ranges: {x: [0, 10]}, n: 40, noise: 1.5}
    max_degree: 6              # adds poly0 to poly6; the simplest adequate one is selected
    fits:                      # a named solver shows its steps, and is held to the true minimum
      newton: {model: line, solver: newton}
      gd: {model: line, solver: gd}
      sgd: {model: line, solver: sgd}
