"""The checks of a config that need its data: that the columns exist and the models make sense."""

from collections.abc import Iterator, Mapping, Sequence

from regpipe.config.fits import fits_of
from regpipe.config.load import Config
from regpipe.config.methods import METHODS
from regpipe.config.problems import Problem
from regpipe.config.schema import FitSpec
from regpipe.data.load import check_columns, columns_of, load
from regpipe.errors import InputError
from regpipe.models.build import build_model

_UNSEEN_LEVELS = ("first", "second")


def header_problems(config: Config, name: str) -> Iterator[Problem]:
    """What must stop a run before any job. A file that is refused stops only its own dataset."""
    spec = config.study.datasets[name]
    columns: Sequence[str] = ()
    if _has_source(config, name):
        found = check_columns(spec, config.folder)
        for key, message in found:
            problem = Problem(("datasets", name, *key.split(".")), message)
            if key != "file" and not _is_known(config, problem):
                yield problem
        if all(key != "file" for key, _ in found):
            columns = columns_of(spec, config.folder)
    # Levels name parameters, so without them only the model itself can be checked.
    levels = dict.fromkeys(spec.categorical, _UNSEEN_LEVELS)
    yield from _model_problems(config, name, levels, columns, names_known=not levels)


def data_problems(config: Config, name: str) -> Iterator[Problem]:
    """Those problems and, if the dataset's own keys are sound, all that reading it whole finds."""
    spec = config.study.datasets[name]
    found = list(header_problems(config, name))
    yield from found
    own = [p.keys for p in (*config.problems, *found) if p.keys[:2] == ("datasets", name)]
    if any(keys[2:3] not in (("fits",), ("max_degree",)) for keys in own):
        return
    try:
        responses = load(name, spec, config.folder, config.study.seed)
    except InputError as error:
        yield Problem(("datasets", name, "generate" if spec.generate else "file"), str(error))
        return
    for measured in responses:
        for reason in measured.refusals.values():
            yield Problem(("datasets", name, "file"), reason)
        if spec.categorical:
            yield from _model_problems(config, name, measured.rows.levels, measured.columns)


def _model_problems(
    config: Config,
    name: str,
    levels: Mapping[str, tuple[str, ...]],
    columns: Sequence[str],
    names_known: bool = True,
) -> Iterator[Problem]:
    spec = config.study.datasets[name]
    if not spec.predictors:
        return
    for fit_name, fit in fits_of(spec).items():
        keys = ("datasets", name, "fits", fit_name)
        if fit_name not in spec.fits or METHODS[fit.method].smoother:
            continue
        if any(problem.keys[:4] == keys for problem in config.problems):
            continue
        if not names_known:
            fit = FitSpec(model=fit.model, method="gp" if fit.method == "gp" else "ols")
        try:
            build_model(fit, spec.predictors, levels, columns)
        except InputError as error:
            yield Problem(keys, str(error))


def _has_source(config: Config, name: str) -> bool:
    spec = config.study.datasets[name]
    return (spec.file is None) != (spec.generate is None)


def _is_known(config: Config, problem: Problem) -> bool:
    """Whether the config's own checks have spoken of this key, or of its absence."""
    dataset, key = problem.keys[:2], problem.keys[2]
    return any(
        other.keys[:3] == problem.keys[:3]
        or (other.keys[:2] == dataset and (key in other.wants or f"'{key}'?" in other.message))
        for other in config.problems
    )
