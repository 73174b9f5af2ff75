from advsimple.studies.linear_classifiers.study import MEASURE_PLANE


# Snakemake starts jobs with no inputs last, when their slow figures would delay the end of the run.
rule measure_plane:
    input:
        settings=settings_of(MEASURE_PLANE),
    output:
        **outputs_of(MEASURE_PLANE),
    log:
        log_of(MEASURE_PLANE),
    priority: 1
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("small"),
    params:
        job=job(MEASURE_PLANE),
    message:
        "Fit linear classifiers in the plane ({params.job.why})"
    shell:
        RUN_JOB
