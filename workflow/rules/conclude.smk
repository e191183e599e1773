rule conclude:
    """Correlate one dataset, judge its fits against each other, and draw them."""
    input:
        RUN.inputs("conclude"),
    output:
        RUN.path("results/conclude-{job}.json"),
    log:
        RUN.path("logs/conclude-{job}.log"),
    conda:
        RUN.environment
    params:
        command=RUN.command,
        title=RUN.field("conclude", "title"),
    resources:
        mem_mb=RUN.doubling("conclude", "mem_mb"),
        runtime=RUN.doubling("conclude", "minutes"),
    message:
        "{params.title}"
    shell:
        "{params.command:q} {output:q} 2> {log:q}"
