rule report:
    """Write the report, the tables and the figures."""
    input:
        RUN.report.inputs,
    output:
        RUN.products,
    log:
        str(RUN.report.log),
    localrule: True
    params:
        command=RUN.command,
        job=RUN.report.name,
    message:
        RUN.report.title
    shell:
        "{params.command:q} {params.job} 2> {log}"
