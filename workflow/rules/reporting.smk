# One rule for each figure and table, and for the claims and the report.
for name in PLAN.targets:

    rule:
        name:
            name
        input:
            unpack(lambda wildcards, name=name: marked(or_exit(PLAN.target, name))),
        output:
            reported(name),
        log:
            f"{HOME}/logs/{name}.log",
        benchmark:
            f"{HOME}/benchmarks/reporting/{name}.tsv"
        localrule: True
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            **request("small"),
        params:
            order=lambda wildcards, name=name: order_file(PLAN.target(name), CONFIG),
            caption=lambda wildcards, name=name: PLAN.sections[name].caption,
        shell:
            COMMAND


# A result asked for by its documented path, which is a link into the store.
rule link:
    input:
        unpack(lambda wildcards: marked(documented(wildcards), as_links=True)),
    output:
        f"{HOME}/{{path}}",
    log:
        f"{HOME}/logs/link/{{path}}.log",
    wildcard_constraints:
        path=r".+\.(safetensors|parquet)|downloads/.+\.json",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **request("small"),
    params:
        order=lambda wildcards: order_file(documented(wildcards), CONFIG, as_links=True),
    shell:
        COMMAND


if IS_MAIN:

    rule unknown_target:
        input:
            lambda wildcards: refuse_target(
                wildcards.target, ["all", "redraw", "reference", *PLAN.targets]
            ),
        output:
            r"{target,[\w-]+}",
        localrule: True
