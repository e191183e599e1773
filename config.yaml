# The example study. Run it with `snakemake`, then open reports/report.html.
# For your own data, `regpipe init my_data.csv` writes a config; docs/config.md lists every key.

title: A tour of regpipe
seed: 1            # every random draw derives from this and the dataset's name
confidence: 0.95

datasets:

  # Real measurements. `file`, `x` and `y` are enough; all the rest is optional.
  enzyme:
    file: data/puromycin.csv   # paths are relative to this file; data/README.md has the sources
    x: conc
    y: rate
    labels: {conc: Substrate (ppm), rate: Rate (counts/min²)}
    predict: [0.5, 2.0]        # the second lies outside the data, and is flagged
    invert: [150]              # which concentration gives this rate?
    fits:
      michaelis_menten:
        model: Vm*conc/(K + conc)   # any formula; names that are not under `x` are parameters
        derived: {efficiency: Vm/K}
      line: {model: line}

  # Generated data have a known truth, so fits can be tested on fresh draws of it.
  straight:
    generate: {truth: 1 + 2*x, ranges: {x: [0, 10]}, n: 40, noise: 1.5}
    max_degree: 6              # adds poly0 to poly6; the simplest adequate one is selected

  # Five terms that are nearly parallel on [0, 1]. Every solver finds the curve, but these data
  # cannot pin down the coefficients.
  descent:
    generate:
      truth: 1 + x + x^2 + exp(x) + exp(2*x)
      ranges: {x: [0, 1]}
      n: 100
      noise: 0.1
    fits:
      direct: {model: &terms [1, x, x^2, exp(x), exp(2*x)]}   # a list of basis terms
      newton: {model: *terms, solver: newton}
      lm: {model: *terms, solver: lm}
      textbook_gd:             # stops early on purpose, and is reported as doubtful
        model: *terms
        solver: gd
        learning_rate: 0.054
        tolerance: 0.001
        precondition: false

  # A nonlinear formula needs no starting values.
  nonlinear:
    generate: {truth: x^2.5 + exp(0.7*x), ranges: {x: [0, 3]}, n: 60, noise: 0.3}
    fits:
      formula: {model: x^b0 + exp(b1*x)}
      gd: {model: x^b0 + exp(b1*x), solver: gd, start: {b0: 1, b1: 1}}
      sgd: {model: x^b0 + exp(b1*x), solver: sgd, start: {b0: 1, b1: 1}}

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

  # One point in ten is a blunder. Robust fits discount those.
  blunders:
    generate: {truth: 3 + 0.5*x, ranges: {x: [0, 10]}, n: 60, noise: 0.3, outliers: 0.1}
    fits:
      least_squares: {model: line}
      huber: {model: line, method: huber}
      lad: {model: line, method: lad}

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

  # Few noisy points, and an earlier measurement of the slope.
  few_points:
    generate: {truth: 1 + 2*x, ranges: {x: [0, 2]}, n: 8, noise: 0.6}
    fits:
      with_prior: {model: line, method: bayes, prior: {b1: {mean: 2, sd: 0.2}}}
      least_squares: {model: line}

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

  # Two of five predictors matter. A learned distance finds out which.
  many_predictors:
    generate:
      truth: sin(3*a) + b^2
      ranges: {a: [-1, 1], b: [-1, 1], c: [-1, 1], d: [-1, 1], e: [-1, 1]}
      n: 300
      noise: 0.1
    fits:
      linear: {model: linear}
      metric: {method: metric}
