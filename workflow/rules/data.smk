rule data:
    """Read or generate one dataset. A refused file is a result too, and stops nothing else."""
    input:
        RUN.inputs("data"),
    output:
        RUN.path("results/data-{job}.json"),
    log:
        RUN.path("logs/data-{job}.log"),
    localrule: RUN.is_small("data")
    conda:
        RUN.environment
    params:
        command=RUN.command,
        title=RUN.field("data", "title"),
    threads: RUN.field("data", "threads")
    resources:
        mem_mb=RUN.doubling("data", "mem_mb"),
        runtime=RUN.doubling("data", "minutes"),
    message:
        "{params.title}"
    shell:
        "{params.command:q} {output:q} 2> {log:q}"
