for name, described in OUTPUTS.items():

    rule:
        name:
            name
        input:
            described.inputs,
        output:
            reported(name),
        log:
            f"{RESULTS}/logs/{name}.log",
        benchmark:
            f"{RESULTS}/benchmarks/reporting/{name}.tsv"
        localrule: True
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=memory("small"),
            runtime=minutes("small"),
        params:
            job=literal(job(described.script_name or name, preset=PRESET, **described.settings)),
            caption=literal(words_of(name, described)["caption"]),
        shell:
            COMMAND
