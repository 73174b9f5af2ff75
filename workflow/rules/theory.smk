from advsimple.studies.theory.study import MEASURE_THEORY, MEASURE_THEORY_CLAIMS


# Snakemake starts jobs with no inputs last, when their slow figures would delay the end of the run.
rule measure_theory:
    input:
        settings=settings_of(MEASURE_THEORY),
    output:
        **outputs_of(MEASURE_THEORY),
    log:
        log_of(MEASURE_THEORY),
    priority: 1
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("small"),
    params:
        job=job(MEASURE_THEORY),
    message:
        "Compute the curves of Figure {wildcards.figure} ({params.job.why})"
    shell:
        RUN_JOB


rule measure_theory_claims:
    input:
        settings=settings_of(MEASURE_THEORY_CLAIMS),
    output:
        **outputs_of(MEASURE_THEORY_CLAIMS),
    log:
        log_of(MEASURE_THEORY_CLAIMS),
    priority: 1
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("small"),
    params:
        job=job(MEASURE_THEORY_CLAIMS),
    message:
        "Check the theorems numerically ({params.job.why})"
    shell:
        RUN_JOB
