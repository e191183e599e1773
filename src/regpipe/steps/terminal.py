"""What a run shows in place of Snakemake's log: a progress bar, and then the summary."""

import logging
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from regpipe.steps import tolerate_any_text
from regpipe.steps.jobs import Job
from regpipe.store.documents import StoreError, read_document
from regpipe.store.output import REPORT, Output

BAR_WIDTH = 24
SECONDS_BETWEEN_DRAWINGS = 1


def is_executing(workflow: Any) -> bool:
    """False while the Snakefile is read, and for every option that only looks, such as `--dag`."""
    if workflow.execution_settings is None or not workflow.is_main_process:
        return False
    return not (workflow.output_settings.dryrun or workflow.dryrun or workflow.touch)


class Bar:
    """Redrawn in place on a terminal. In a file or a pipe it is one line that grows."""

    def __init__(self, stream: TextIO) -> None:
        self.stream, self.shown = stream, ""

    def draw(self, fraction: float, title: str) -> None:
        filled = "#" * int(fraction * BAR_WIDTH)
        if self.stream.isatty():
            line = f"[{filled:<{BAR_WIDTH}}] {fraction:4.0%}  {title}"
            line = line[: shutil.get_terminal_size().columns - 1]
            self._write(f"\r{line:<{len(self.shown)}}")
        else:
            line = max(f"[{filled}", self.shown, key=len)
            self._write(line.removeprefix(self.shown))
        self.shown = line

    def end(self) -> None:
        if self.shown and self.stream.isatty():
            self._write(f"\r{'':<{len(self.shown)}}\r")
        elif self.shown:
            self._write(f"{'':<{BAR_WIDTH + 1 - len(self.shown)}}]\n")
        self.shown = ""

    def _write(self, text: str) -> None:
        print(text, end="", file=self.stream, flush=True)


class Terminal(logging.Handler):
    """Follows Snakemake's log, whose closing is the one event with which every run ends."""

    def __init__(self, workflow: Any, output: Output, report: Job) -> None:
        from snakemake.logging import logger

        super().__init__()
        self.workflow, self.output, self.report = workflow, output, report
        self.has_summary = self.interrupted = False
        self.done = self.total = 0
        self.running: dict[int, str] = {}  # titles, by Snakemake's number for the job
        self.errors: list[logging.LogRecord] = []
        self.bar, self.ended = Bar(sys.stderr), threading.Event()
        self.screen: logging.Handler | None = None
        tolerate_any_text(sys.stdout, *(getattr(one, "stream", None) for one in logger.handlers))
        self.logs = [h.baseFilename for h in logger.handlers if isinstance(h, logging.FileHandler)]
        settings = workflow.output_settings
        if not (settings.verbose or settings.printshellcmds or settings.debug_dag):
            # A logger plugin of the user's takes this handler's place, and is left alone.
            self.screen = next(
                (h for h in logger.handlers if h.name == "DefaultStreamHandler"), None
            )
        if self.screen:
            self.screen.addFilter(self._is_for_the_screen)
        if workflow.is_main_process:
            logger.addHandler(self)

    def say(self, text: str) -> None:
        self._end()
        print(text, flush=True)

    def emit(self, record: logging.LogRecord) -> None:
        if not (self.screen and is_executing(self.workflow)):
            return
        given = vars(record)
        match given.get("event"):
            case "run_info" if not self.total:
                self.total = given["stats"]["total"]
                threading.Thread(target=self._keep_drawing, daemon=True).start()
            case "job_info":
                self.running[given["jobid"]] = given["rule_msg"] or ""
            case "job_finished" | "job_error":
                self.running.pop(given.get("job_id", given.get("jobid", 0)), None)
            case "progress":
                self.done, self.total = given["done"], given["total"]
            case _:
                return
        self._draw()

    def close(self) -> None:
        if not self.ended.is_set():
            self._end()
            summary = self._summary() if self.has_summary else None
            if self.done < self.total and not (summary and summary["failed"]):
                self._show_errors()
            elif summary:
                self.say("\n".join([*summary["lines"], f"Report: {self.output.folder / REPORT}"]))
        super().close()

    def _end(self) -> None:
        self.acquire()
        self.ended.set()
        self.bar.end()
        self.release()

    def _is_for_the_screen(self, record: logging.LogRecord) -> bool:
        if self.ended.is_set():
            return not self.interrupted and record.levelno >= logging.WARNING
        if not is_executing(self.workflow):
            return True
        if record.levelno < logging.WARNING:
            return str(record.msg).startswith("Nothing to be done")
        if self.total and (record.levelno >= logging.ERROR or "no backup" in str(record.msg)):
            self.errors.append(record)  # a retry may mend it, or the summary tell it better
            return False
        self.bar.end()
        return True

    def _show_errors(self) -> None:
        if self.screen:
            for record in self.errors:
                self.screen.handle(record)
            for path in self.logs:
                self.say(f"The run did not finish. Snakemake's log is {path}")

    def _summary(self) -> dict[str, Any] | None:
        for name in (self.report.result, self.report.unfinished):
            with suppress(StoreError):
                return read_document(self.output.folder / name)
        return None

    def _keep_drawing(self) -> None:
        while not self.ended.wait(SECONDS_BETWEEN_DRAWINGS):
            self.acquire()  # as `emit` does
            self._draw()
            self.release()

    def _draw(self) -> None:
        if self.total and not self.ended.is_set() and not self.workflow.output_settings.quiet:
            parts = sum(map(_fraction, self.output.folder.glob(Job.ANY_PROGRESS)))
            title = next(filter(None, self.running.values()), "")
            self.bar.draw(min(1, (self.done + parts) / self.total), title)


def _fraction(progress: Path) -> float:
    with suppress(OSError, ValueError):
        return float(progress.read_bytes())
    return 0
