# figures/reference/, from the committed measurements alone.
rule redraw:
    log:
        ".snakemake/log/redraw.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        **request("small"),
    params:
        action="redraw",
        library=str(ROOT / "src"),
        config=str(ROOT / "config"),
        style=CONFIG.style.model_dump_json(exclude_defaults=True),
    shell:
        "PYTHONPATH={params.library:q} OMP_NUM_THREADS=1 python -m advsimple.pipeline.plan.reference "
        "{params.action} {params.config:q} {params.style:q} {threads} 2>&1 | tee {log:q}"


# With preset=full: run it, replace those measurements with its own, and redraw.
use rule redraw as reference with:
    input:
        [str(path) for name in PLAN.targets for path in PLAN.files(name).values()],
    log:
        ".snakemake/log/reference.log",
    params:
        action="save",
        library=str(ROOT / "src"),
        config=str(ROOT / "config"),
        style=CONFIG.style.model_dump_json(exclude_defaults=True),
