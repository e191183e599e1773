executor: slurm
jobs: 100
# Each retry asks for twice the memory and time.
retries: 2
# A shared file system may show a job's result late.
latency-wait: 60
# Most jobs take seconds, and the plugin's first look would come after 40.
slurm-init-seconds-before-status-checks: 5
# The default scheduler solves an integer programme, which takes longer than most jobs.
scheduler: greedy
# One crashed job stops no other dataset.
keep-going: true
# regpipe holds a lock that dies with the process, so no interruption needs `--unlock`.
nolock: true
rerun-incomplete: true
# A job's name holds a digest of its config, data and code, so Snakemake need not track them.
rerun-triggers: mtime
drop-metadata: true
