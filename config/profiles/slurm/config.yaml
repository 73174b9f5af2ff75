# snakemake --profile config/profiles/slurm all. docs/running.md explains the options.
executor: slurm
jobs: 50
# Downloads, figures and tables run on the submit host, on this many cores.
local-cores: 2
# Each retry doubles a job's memory and time.
retries: 2
latency-wait: 60
keep-going: true
# The default, sacct, never answers on a cluster without accounting.
slurm-status-command: squeue
# Polls slow down to one in 180 s. Only with over a third of that here does the plugin turn to
# sacct wherever squeue forgets a finished job sooner.
slurm-init-seconds-before-status-checks: 65
# default-resources:
#   slurm_account: mine
#   slurm_partition: gpu
