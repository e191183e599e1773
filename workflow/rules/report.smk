rule report:
    """Write the report, the tables and the figures."""
    input:
        RUN.inputs("report"),
    output:
        # The job replaces these itself, and keeps any that was edited while it waited.
        [update(RUN.path(name)) for name in RUN.products],
        result=RUN.path(RUN.report.result),
    log:
        RUN.path(RUN.report.log),
    localrule: True
    conda:
        RUN.environment
    params:
        command=RUN.command,
    message:
        RUN.report.title
    shell:
        "{params.command:q} {output.result:q} 2> {log:q}"


rule verdict:
    """Fail if a file was refused or a fit failed, and leave the report that says so."""
    input:
        RUN.path(RUN.report.result),
    output:
        RUN.path(RUN.report.passed),
    log:
        RUN.path(RUN.report.log.with_suffix(".verdict.log")),
    localrule: True
    retries: 0
    conda:
        RUN.environment
    params:
        python=RUN.command[0],
    shell:
        "{params.python:q} -P -m regpipe.steps.verdict {input:q} {output:q} 2> {log:q}"


if RUN.figures:

    rule figures:
        """Name the figures that `report` wrote, for `--summary` and `--delete-all-output`."""
        input:
            RUN.path(RUN.report.result),
        output:
            [RUN.path(name) for name in RUN.figures],
        localrule: True


if RUN.edited:

    rule edited:
        """Let other rules ask for an edited table. Snakemake deletes no log of an empty rule."""
        input:
            RUN.path(RUN.report.result),
        log:
            [RUN.path(name) for name in RUN.edited],
        localrule: True
