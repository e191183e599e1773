"""The checks of a config that need its data: that the columns exist and the models make sense."""

from collections.abc import Iterator, Mapping, Sequence

from regpipe.config.fits import AUTO, complete
from regpipe.config.load import Config
from regpipe.config.methods import METHODS
from regpipe.config.problems import Mistake, follows_from
from regpipe.config.schema import FitSpec
from regpipe.data.load import check_columns, columns_of, load
from regpipe.errors import InputError
from regpipe.models.build import build_model
from regpipe.models.joint import JointModel

_UNSEEN_LEVELS = ("first", "second")
_MODEL_KEYS = ("model", "method", "let", "derived", "fixed", "shared", "prior")


def header_problems(config: Config, name: str) -> Iterator[Mistake]:
    """What must stop a run before any job. A file that is refused stops only its own dataset."""
    spec = config.study.datasets[name]
    columns: Sequence[str] = ()
    if (spec.file is None) != (spec.generate is None):
        found = check_columns(spec, config.folder)
        for key, message in found:
            keys = tuple(key.split("."))
            problem = Mistake(keys, message, wants=keys[-1:]).under("datasets", name)
            if not (key == "file" or follows_from(problem, config.problems)):
                yield problem
        if spec.fits and all(key != "file" for key, _ in found):
            columns = columns_of(spec, config.folder)
    # Levels name parameters, so without them only the model itself can be checked.
    levels = dict.fromkeys(spec.categorical, _UNSEEN_LEVELS)
    yield from _model_problems(config, name, levels, columns, names_known=not levels)


def data_problems(config: Config, name: str) -> Iterator[Mistake]:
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
        key, message = "generate" if spec.generate else "file", str(error)
        if message.startswith("reference: "):
            key, message = message.split(": ", 1)
        yield Mistake(("datasets", name, key), message)
        return
    for measured in responses:
        for reason in measured.refusals.values():
            yield Mistake(("datasets", name, "file"), reason)
        if spec.categorical:
            yield from _model_problems(config, name, measured.rows.levels, measured.columns)


def _model_problems(
    config: Config,
    name: str,
    levels: Mapping[str, tuple[str, ...]],
    columns: Sequence[str],
    names_known: bool = True,
) -> Iterator[Mistake]:
    spec = config.study.datasets[name]
    if not spec.predictors:
        return
    for fit_name, given in spec.fits.items():
        keys = ("datasets", name, "fits", fit_name)
        if follows_from(Mistake(keys, "", _MODEL_KEYS), config.problems):
            continue
        fit = complete(given, spec)
        if METHODS[fit.method].smoother or fit.model == AUTO:
            continue
        if not names_known:
            fit = FitSpec(model=fit.model, method=fit.method, let=fit.let)
        try:
            if not fit.joint:
                build_model(fit, spec.predictors, levels, columns)
            elif fit.model:
                JointModel(fit, spec.predictors, columns)
        except InputError as error:
            yield Mistake(keys, str(error))
