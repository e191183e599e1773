"""One run of the workflow, as the Snakefile sees it. With nothing to do it imports no numpy."""

import atexit
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from regpipe.errors import InputError
from regpipe.steps import CONFIG_VARIABLE
from regpipe.steps.jobs import read_jobs
from regpipe.store.digests import DigestCache
from regpipe.store.documents import StoreError, is_sound, read_document
from regpipe.store.output import PRODUCTS, REPORT, Output

PLAN_VARIABLE = "REGPIPE_PLAN"  # to cluster jobs, which must not read the config again


class Run:
    # -P keeps a user's scripts in the output folder from being imported in place of libraries.
    command = (sys.executable, "-P", "-m", "regpipe.steps")

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.lost_figures: list[str] = []
        self.interrupted = False
        self.aliases: list[str] = []
        if not workflow.is_main_process:
            report = Path(unquote(os.environ[PLAN_VARIABLE]))
            self.output = Output(report.parent)
            self.jobs = read_jobs(report.name, report.parent)
        else:
            with _plain_errors():
                self._plan(writing=not workflow.output_settings.dryrun)
            # Targets such as reports/report.html, which Snakemake would seek below the output.
            paths = {os.path.realpath(self.output.folder / name) for name in PRODUCTS}
            self.aliases = [a for a in dict.fromkeys(sys.argv[1:]) if os.path.realpath(a) in paths]
        *_, self.report = self.jobs.values()
        os.environ[PLAN_VARIABLE] = quote(str(self.output.folder / self.report.name))
        if workflow.overwrite_workdir is not None:  # `--directory` turns `workdir:` off
            self.output.folder.mkdir(parents=True, exist_ok=True)
            os.chdir(self.output.folder)

    @property
    def products(self) -> list[str]:
        return [*PRODUCTS, str(self.report.result), *self.lost_figures]

    def is_trivial(self, step: str) -> bool:
        return all(job.trivial for job in self.jobs.values() if job.step == step)

    def field(self, step: str, name: str) -> Callable[[Any], Any]:
        return lambda wildcards: getattr(self.jobs[f"{step}-{wildcards.job}"], name)

    def doubling(self, step: str, name: str) -> Callable[[Any, int], int]:
        """A resource that doubles with each retry."""
        return lambda wildcards, attempt: self.field(step, name)(wildcards) << (attempt - 1)

    def start(self) -> None:
        """Before the first job: from here on, no earlier report can pass for this run's."""
        with _plain_errors():
            self._withdraw(self.output)
            self.report.result.unlink(missing_ok=True)
            self.report.unfinished.unlink(missing_ok=True)
            self.output.keep_only(self.jobs)
            for job in self.jobs.values():
                job.write()
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._interrupt)

    def salvage(self) -> None:
        """After a crash, reports on the rest. Whoever pressed Ctrl-C is not kept waiting."""
        if self.interrupted:
            print("Interrupted. The same command resumes from the finished jobs.")
            return
        with suppress(OSError), self.report.log.open("a") as log:
            subprocess.run([*self.command, self.report.name], stderr=log, check=False)

    def _interrupt(self, *_: Any) -> None:
        self.interrupted = True
        raise KeyboardInterrupt

    def _plan(self, writing: bool) -> None:
        from regpipe.config.load import DEFAULT_CONFIG, intended_output

        given, overrides = self.workflow.overwrite_configfiles, self.workflow.config_settings.config
        if len(given) > 1:
            raise InputError("Give one config file. Put any target before `--configfile`.")
        path = Path(given[0] if given else os.environ.get(CONFIG_VARIABLE, DEFAULT_CONFIG))
        try:
            cache = self._checked_plan(path, overrides)
        except InputError:
            output = Output(intended_output(path, overrides))
            if writing and path.exists() and output.published():
                with suppress(InputError), output.lock():
                    self._withdraw(output)
            raise
        if writing:
            self._lock = self.output.lock()
        self.output.refuse_obstacles()
        if writing:
            self._prepare(cache)
            atexit.register(self._close)

    def _checked_plan(self, path: Path, overrides: Any) -> DigestCache:
        from regpipe.config.load import load_config, output_folder
        from regpipe.steps.plan import Plan

        config = load_config(path, overrides)
        self.output = Output(output_folder(path, config.study.output))
        cache = DigestCache(self.output.private / "digests.json")
        unchecked = list(config.study.datasets)
        if not config.problems:
            plan = Plan(config, cache)
            self.jobs = plan.jobs
            # A conclusion exists only if this very config, data and code have passed before.
            unchecked = [name for name in unchecked if not self._has(plan.conclusions[name].result)]
        found = []
        for name in unchecked:
            from regpipe.steps.preflight import header_problems

            found += list(header_problems(config, name))
        if config.problems or found:
            raise config.refusal(found)
        return cache

    def _prepare(self, cache: DigestCache) -> None:
        *_, report = self.jobs.values()
        with suppress(OSError):
            cache.save()
        lost = [name for name in self.output.published() if not self._has(name)]
        if is_sound(self.output.folder / report.result):
            self.lost_figures = [name for name in lost if name.startswith("figures/")]
            if self._has(REPORT) and not lost:
                return
        for job in self.jobs.values():
            if not is_sound(self.output.folder / job.result):
                (self.output.folder / job.result).unlink(missing_ok=True)

    def _has(self, name: str | Path) -> bool:
        return (self.output.folder / name).exists()

    def _withdraw(self, output: Output) -> None:
        for path in output.withdraw():
            print(f"A file that regpipe wrote was since edited, and is kept as {path}.")

    def _close(self) -> None:
        """Snakemake has no hook for a run with nothing to do, so the last word is said at exit."""
        if self.workflow.execution_settings is None or not self._has(REPORT):
            return
        for path in (self.report.result, self.report.unfinished):
            with suppress(StoreError):
                summary = read_document(self.output.folder / path)
                lines = [*summary["lines"], f"Report: {self.output.folder / REPORT}"]
                sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
                print("", *lines, sep="\n", flush=True)
                if summary["failed"]:
                    sys.stderr.flush()
                    os._exit(1)
                return


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        sys.exit(f"regpipe: {error}")
    except OSError as error:
        sys.exit(f"regpipe: The output cannot be written: {error}. Mend that, and run again.")
