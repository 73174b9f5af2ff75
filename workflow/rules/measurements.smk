rule measure_margins:
    input:
        data="results/{name}/data/{dataset}.safetensors",
        model=inputs_of("measure_margins/{dataset}", "model"),
        settings=settings_of("measure_margins/{dataset}"),
    output:
        "results/{name}/margins/{dataset}.parquet",
    log:
        "results/{name}/logs/measure_margins/{dataset}.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("measure", gpu=True),
    params:
        job=job("measure_margins/{dataset}"),
    message:
        "Measure the RBF model's margins on {wildcards.dataset} ({params.job.why})"
    shell:
        RUN_JOB


rule measure_margin_study:
    input:
        data="results/{name}/data/{dataset}.safetensors",
        models=inputs_of("measure_margin_study/{dataset}", "models"),
        settings=settings_of("measure_margin_study/{dataset}"),
    output:
        "results/{name}/margin_study/{dataset}.parquet",
    log:
        "results/{name}/logs/measure_margin_study/{dataset}.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("measure", gpu=True),
    params:
        job=job("measure_margin_study/{dataset}"),
    message:
        "Measure the margins of many models on {wildcards.dataset} ({params.job.why})"
    shell:
        RUN_JOB


rule measure_nearest_centres:
    input:
        data="results/{name}/data/{dataset}.safetensors",
        model="results/{name}/models/{dataset}/{model}.safetensors",
        settings=settings_of("measure_nearest_centres/{dataset}/{model}"),
    output:
        "results/{name}/nearest_centres/{dataset}/{model}.parquet",
        "results/{name}/nearest_centres/{dataset}/{model}.safetensors",
    log:
        "results/{name}/logs/measure_nearest_centres/{dataset}/{model}.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("measure", gpu=True),
    params:
        job=job("measure_nearest_centres/{dataset}/{model}"),
    message:
        "Classify by the nearest centre of {wildcards.dataset}/{wildcards.model} ({params.job.why})"
    shell:
        RUN_JOB


# The rest take seconds, and run on the submit host.
rule measure_theory:
    input:
        settings=settings_of("measure_theory/{figure}"),
    output:
        "results/{name}/theory/figure_{figure}.parquet",
    log:
        "results/{name}/logs/measure_theory/{figure}.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("small"),
    params:
        job=job("measure_theory/{figure}"),
    message:
        "Compute the curves of Figure {wildcards.figure} ({params.job.why})"
    shell:
        RUN_JOB


rule measure_theory_claims:
    input:
        settings=settings_of("measure_theory_claims"),
    output:
        "results/{name}/theory/claims.parquet",
    log:
        "results/{name}/logs/measure_theory_claims.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("small"),
    params:
        job=job("measure_theory_claims"),
    message:
        "Check the theorems numerically ({params.job.why})"
    shell:
        RUN_JOB


rule measure_kernels:
    input:
        settings=settings_of("measure_kernels"),
    output:
        "results/{name}/kernels/definitions.parquet",
        "results/{name}/kernels/bounds.parquet",
    log:
        "results/{name}/logs/measure_kernels.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("small"),
    params:
        job=job("measure_kernels"),
    message:
        "Tabulate the kernels and their bounds ({params.job.why})"
    shell:
        RUN_JOB


rule measure_plane:
    input:
        settings=settings_of("measure_plane"),
    output:
        "results/{name}/plane.safetensors",
    log:
        "results/{name}/logs/measure_plane.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("small"),
    params:
        job=job("measure_plane"),
    message:
        "Fit linear classifiers in the plane ({params.job.why})"
    shell:
        RUN_JOB


rule darken_images:
    input:
        data=inputs_of("darken_images", "data"),
        settings=settings_of("darken_images"),
    output:
        "results/{name}/darkened.safetensors",
    log:
        "results/{name}/logs/darken_images.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("small"),
    params:
        job=job("darken_images"),
    message:
        "Darken the images of Figure 1.0.2 ({params.job.why})"
    shell:
        RUN_JOB
