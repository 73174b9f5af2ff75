for name, described in (FIGURE_OUTPUTS | TABLE_OUTPUTS).items():

    rule:
        name:
            name
        input:
            described.inputs,
        output:
            TARGETS[name],
        log:
            f"{RESULTS}/logs/{name}.log",
        conda:
            ENVIRONMENT
        threads: 1
        params:
            job=output_job(name, described),
        shell:
            COMMAND
