"""What the Snakemake workflow runs: its config, the plan of its jobs, and their functions."""
