"""One run of the workflow, as the Snakefile sees it. With nothing to do it imports no pandas.

Reading the Snakefile writes nothing, since only later does Snakemake say whether it will run jobs
or only look. All that changes the output folder starts from `Run.inputs`.
"""

import atexit
import gc
import os
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from regpipe.errors import InputError
from regpipe.steps import CONFIG_VARIABLE
from regpipe.steps.jobs import Job, read_jobs
from regpipe.steps.terminal import Terminal, is_executing
from regpipe.steps.workers import Workers
from regpipe.store.digests import UNREADABLE, DigestCache
from regpipe.store.documents import is_sound
from regpipe.store.output import KEPT, PRODUCTS, Output

PLAN_VARIABLE = "REGPIPE_PLAN"  # to cluster jobs, which must not read the config again
_UNPLANNED = Job("report-refused", "", {})  # lets the rules be defined for a refused config


class Run:
    # -P keeps a user's scripts in the output folder from being imported in place of libraries.
    command = (sys.executable, "-P", "-m", "regpipe.steps")

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.workflow = workflow
        self.is_module = workflow.modifier.base_snakefile is not None
        self.jobs = {_UNPLANNED.name: _UNPLANNED}
        self.refusal: InputError | None = None
        self.prefix = ""  # of every path that Snakemake is given
        self.begun = self.interrupted = False
        self.workers = Workers()
        if self.is_module:
            self._plan_module(config)
        elif workflow.is_main_process:
            self._plan_study()
        else:
            report = Path(unquote(os.environ[PLAN_VARIABLE]))
            self._open(report.parent)
            self.jobs = read_jobs(report.name, report.parent)
        *_, self.report = self.jobs.values()
        self._sort_published()
        if not self.is_module:
            self._take_charge()

    def path(self, name: str | Path) -> Any:
        """A file of the output folder, which a default storage provider must leave in place."""
        from snakemake.io import local

        return local(self.prefix + Path(name).as_posix())

    def targets(self, _: Any) -> list[str]:
        self._begin()
        names: list[str | Path] = [*self.products, self.report.result, self.report.passed]
        # What a run draws is not known beforehand, so figures are named only once they exist.
        only_looking = self.workflow.execution_settings is None
        if only_looking or (self.lost and self.workflow.output_settings.dryrun):
            names += self.figures
        return [self.path(name) for name in names]

    def inputs(self, step: str) -> Callable[[Any], list[str]]:
        def of(wildcards: Any) -> list[str]:
            self._begin()
            job = self.report if step == "report" else self.jobs[f"{step}-{wildcards.job}"]
            return [*map(self.path, job.inputs), *job.files]

        return of

    def is_small(self, step: str) -> bool:
        return all(job.small for job in self.jobs.values() if job.step == step)

    def field(self, step: str, name: str) -> Callable[[Any], Any]:
        return lambda wildcards: getattr(self.jobs[f"{step}-{wildcards.job}"], name)

    def doubling(self, step: str, name: str) -> Callable[[Any, int], int]:
        """A resource that doubles with each retry."""
        return lambda wildcards, attempt: self.field(step, name)(wildcards) << (attempt - 1)

    def environment(self, _: Any) -> str | None:
        """Jobs run in Snakemake's own environment, whose versions their names record."""
        return sys.prefix if Path(sys.prefix, "conda-meta").is_dir() else None

    def note_interruptions(self) -> None:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._interrupt)

    def salvage(self) -> None:
        """After a crash, reports on the rest. Whoever pressed Ctrl-C is not kept waiting."""
        if self.interrupted:
            self.terminal.say("Interrupted. The same command resumes from the finished jobs.")
        elif self.begun and not self._has(self.report.result):
            with suppress(OSError), self.report.log.open("a") as log:
                subprocess.run([*self.command, self.report.result], stderr=log, check=False)

    def _interrupt(self, *_: Any) -> None:
        self.interrupted = self.terminal.interrupted = True
        raise KeyboardInterrupt

    def _open(self, folder: Path) -> None:
        self.output = Output(folder)
        self.cache = DigestCache(self.output.private / "digests.json")

    def _plan_study(self) -> None:
        if not self.workflow.output_settings.dryrun:
            self.workers.start(1)  # it loads the libraries while the study is planned
        from regpipe.config.load import DEFAULT_CONFIG, intended_output

        given, overrides = self.workflow.overwrite_configfiles, self.workflow.config_settings.config
        path = Path(given[0] if given else os.environ.get(CONFIG_VARIABLE, DEFAULT_CONFIG))
        if len(given) > 1:
            sys.exit("regpipe: Give one config file. Put any target before `--configfile`.")
        try:
            self._checked_plan(path, overrides)
        except InputError as error:
            self._open(intended_output(path, overrides))
            if not (path.exists() and self.output.published()):
                sys.exit(f"regpipe: {error}")
            self.refusal = error

    def _checked_plan(self, path: Path, overrides: Any) -> None:
        from regpipe.config.load import load_config, output_folder
        from regpipe.steps.plan import Plan

        config = load_config(path, overrides)
        self._open(output_folder(path, config.study.output))
        unchecked = list(config.study.datasets)
        if not config.problems:
            plan = Plan(config, self.cache)
            self.jobs = plan.jobs
            # A conclusion exists only if this very config, data and code have passed before.
            unchecked = [name for name in unchecked if not self._has(plan.conclusions[name].result)]
        found = []
        for name in unchecked:
            from regpipe.steps.preflight import header_problems

            found += list(header_problems(config, name))
        if config.problems or found:
            raise config.refusal(found)

    def _plan_module(self, keys: Mapping[str, Any]) -> None:
        """Another rule may yet make or remake the data, so the plan looks into no file."""
        from regpipe.steps.plan import Plan, module_config

        # With `prefix:`, Snakemake moves a module's inputs, and the output must move with them.
        moved = self.workflow.modifier.path_modifier.replace_prefix
        with _plain_errors():
            config, output = module_config(keys, Path(moved("_")).parent.absolute())
        output = Path(moved(f"{output.as_posix()}/"))
        self.prefix = f"{output.as_posix()}/" if output.parts else ""
        self._open(output.absolute())
        if config.problems:
            self.refusal = config.refusal()
        else:
            self.jobs = Plan(config, None).jobs

    def _sort_published(self) -> None:
        """Snakemake may delete a rule's output, so that must be regpipe's own and unedited."""
        published = self.output.published()
        self.lost = [name for name in published if not self._has(name)]
        edited = {
            name
            for name in (*PRODUCTS, *published)
            if self._has(name)
            and self.cache.digest(self.output.folder / name) != published.get(name)
        }
        self.edited = [name for name in PRODUCTS if name in edited]
        self.products = [name for name in PRODUCTS if name not in edited]
        self.figures = [n for n in published if n.startswith("figures/") and n not in edited]

    def _take_charge(self) -> None:
        """What only the main Snakefile may do, since it affects every rule."""
        os.environ[PLAN_VARIABLE] = quote(str(self.output.folder / self.report.name))
        atexit.register(gc.freeze)  # the last search for garbage would take longer than most fits
        self.terminal = Terminal(self.workflow, self.output, self.report)
        # Targets such as reports/report.html, which Snakemake would seek below the output.
        paths = [self.output.folder / name for name in PRODUCTS]
        self.aliases = sorted({one for path in paths for one in _spellings(path)})
        if self.workflow.overwrite_workdir is not None:  # `--directory` turns `workdir:` off
            self.output.folder.mkdir(parents=True, exist_ok=True)
            os.chdir(self.output.folder)

    def _begin(self) -> None:
        """Once, as Snakemake starts to work out which of these rules it needs."""
        if self.begun or not self.workflow.is_main_process:
            return
        executing = is_executing(self.workflow)
        with _plain_errors():
            if self.refusal:
                if executing and self.output.published():
                    with suppress(InputError):
                        self.output.lock()
                        self._withdraw()
                raise self.refusal
            if executing:
                self.output.lock()
            if self.workflow.execution_settings is not None:
                self.output.refuse_obstacles()
            if executing:
                self._prepare()
        self.begun = True

    def _prepare(self) -> None:
        """Unless the report is current: from here on, no earlier one can pass for this run's."""
        changed = {job.task["dataset"] for job in self.jobs.values() if self._has_new_data(job)}
        with suppress(OSError):
            self.cache.save()
        whole = is_sound(self.output.folder / self.report.result) and all(map(self._has, PRODUCTS))
        if changed or self.lost or not whole or self.workflow.dag_settings.forceall:
            self._withdraw()
            self.output.keep_only(self.jobs)
            outdated: list[str | Path] = [
                self.report.result,
                self.report.unfinished,
                self.report.passed,
            ]
            for job in self.jobs.values():
                if job.task.get("dataset") in changed or not is_sound(self._place(job.result)):
                    outdated += [job.result, job.digests]
            for name in outdated:
                self._place(name).unlink(missing_ok=True)
            for name in (*PRODUCTS, *outdated):  # Snakemake may have seen these already
                self.workflow.iocache.exists_local.pop(self.path(name), None)
        for job in self.jobs.values():
            job.write(self.output.folder)
        self._start_workers()
        if not self.is_module:
            self.terminal.has_summary = True
            self._lift_rate_limit()

    def _lift_rate_limit(self) -> None:
        """The default one spares a cluster. Its timer would delay a local run's end by a second."""
        settings = self.workflow.scheduling_settings
        limit = settings.max_jobs_per_timespan
        if self.workflow.local_exec and limit and (limit.max_jobs, limit.timespan) == (100, 1):
            settings.max_jobs_per_timespan = None

    def _start_workers(self) -> None:
        """One for each small job that can run at once. A cluster's jobs are left to the cluster."""
        waiting = [job for job in self.jobs.values() if job.small and not self._has(job.result)]
        if waiting and self.workflow.local_exec:
            at_once = max(Counter(job.step for job in waiting).values())
            self.workers.start(min(at_once, self.workflow.resource_settings.cores or 1))
        else:
            self.workers.dismiss()
        self.workers.close()

    def _has_new_data(self, job: Job) -> bool:
        """Snakemake goes by times, and so misses a file that was replaced by an older one."""
        return any(
            self.cache.digest(Path(job.task["folder"], name)) not in (digest, UNREADABLE)
            for name, digest in job.digests_read(self.output.folder).items()
        )

    def _place(self, name: str | Path) -> Path:
        return self.output.folder / name

    def _has(self, name: str | Path) -> bool:
        return self._place(name).exists()

    def _withdraw(self) -> None:
        for path in self.output.withdraw():
            print(KEPT.format(path), flush=True)


def _spellings(path: Path) -> Iterator[str]:
    forms = [Path(os.path.normpath(path))]
    with suppress(ValueError):  # it is on another drive
        forms.append(Path(os.path.relpath(path)))
        yield from (f".{os.sep}{forms[1]}", f"./{forms[1].as_posix()}")
    for form in forms:
        yield from (str(form), form.as_posix())


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        sys.exit(f"regpipe: {error}")
    except OSError as error:
        sys.exit(f"regpipe: The output cannot be written: {error}. Mend that, and run again.")
