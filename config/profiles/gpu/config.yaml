# snakemake --profile config/profiles/gpu all: one machine with a GPU.
cores: all
# The number of GPUs. Each job takes one, and the other cores draw figures meanwhile.
resources:
  gpu: 1
retries: 1
keep-going: true
