executor: slurm
jobs: 100
# Each retry asks for twice the memory and time.
retries: 2
# A shared file system may show a job's result late.
latency-wait: 60
# Most jobs take seconds, and the plugin's first look would come after 40.
slurm-init-seconds-before-status-checks: 5
