"""The largest inputs that regpipe accepts. docs/config.md states them for users."""

EXPRESSION_CHARACTERS = 4_000
EXPRESSION_NESTING = 100
DEGREE = 30
PARAMETERS = 2_000
GENERATED_ROWS = 20_000_000
DENSE_ROWS = 10_000  # anything that needs an n x n covariance
METRIC_ROWS = 20_000
METRIC_PREDICTORS = 100
LOCAL_BINNED_PREDICTORS = 3  # with up to this many, `local` takes any number of rows
LOCAL_ROWS = 20_000  # with more
LOCAL_PREDICTORS = 20
PROPOSED_PREDICTORS = 20
