# One rule for each figure and table, and for the claims and the report, so that each is a target.
for target in PLAN.targets:

    rule:
        name:
            target
        input:
            measurements=inputs_of(target),
            settings=settings_of(target),
        output:
            reported(target),
        log:
            f"results/{PLAN.name}/logs/{target}.log",
        localrule: True
        conda:
            CPU_ENVIRONMENT
        resources:
            **resources_for("small"),
        params:
            job=job(target),
            caption=lambda wildcards, target=target: PLAN.sections[target].caption,
        message:
            "Draw {rule} ({params.job.why})"
        shell:
            RUN_JOB


# Snakemake would take a misspelt target for a file that no rule makes.
if IS_MAIN:

    rule unknown_target:
        input:
            lambda wildcards: refuse(
                "The target", wildcards.target, ["all", "reference", *REDRAWN, *PLAN.targets]
            ),
        output:
            r"{target,[\w-]+}",
        localrule: True
