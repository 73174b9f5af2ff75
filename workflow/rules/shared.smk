from advsimple.pipeline.plan.jobs import (
    ATTACK,
    DOWNLOAD_CHECKPOINT,
    DOWNLOAD_DATA,
    PREPARE_DATA,
    TRAIN,
)


# A job with outdated files waits for this rule, which saves the files before Snakemake deletes any.
rule update_folder:
    input:
        update_if_outdated,
    output:
        KEYS,
    log:
        f"results/{PLAN.name}/logs/update_folder.log",
    priority: 2
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("small"),
    params:
        job=update_job,
    message:
        f"Bring results/{PLAN.name}/ into line with the config"
    shell:
        RUN_JOB


# Downloads run on the submit host, since the nodes of a cluster may have no network.
rule download_data:
    input:
        settings=settings_of(DOWNLOAD_DATA),
    output:
        **outputs_of(DOWNLOAD_DATA),
    log:
        log_of(DOWNLOAD_DATA),
    wildcard_constraints:
        source="|".join(SOURCES),
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("data"),
    params:
        job=job(DOWNLOAD_DATA),
    message:
        "Download {wildcards.source} ({params.job.why})"
    shell:
        RUN_JOB


rule prepare_data:
    input:
        download=inputs_of(PREPARE_DATA, "download"),
        settings=settings_of(PREPARE_DATA),
    output:
        **outputs_of(PREPARE_DATA),
    log:
        log_of(PREPARE_DATA),
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("data"),
    params:
        job=job(PREPARE_DATA),
    message:
        "Prepare {wildcards.dataset} ({params.job.why})"
    shell:
        RUN_JOB


rule download_checkpoint:
    input:
        settings=settings_of(DOWNLOAD_CHECKPOINT),
    output:
        **outputs_of(DOWNLOAD_CHECKPOINT),
    log:
        log_of(DOWNLOAD_CHECKPOINT),
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("data"),
    params:
        job=job(DOWNLOAD_CHECKPOINT),
    message:
        "Download the checkpoint {wildcards.file} ({params.job.why})"
    shell:
        RUN_JOB


rule train:
    input:
        data=inputs_of(TRAIN, "data"),
        download=inputs_of(TRAIN, "download"),
        features=inputs_of(TRAIN, "features"),
        settings=settings_of(TRAIN),
    output:
        **outputs_of(TRAIN),
    log:
        log_of(TRAIN),
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("train", gpu=True),
    params:
        job=job(TRAIN),
    message:
        "Train {wildcards.dataset}/{wildcards.model} ({params.job.why})"
    shell:
        RUN_JOB


rule attack:
    input:
        data=inputs_of(ATTACK, "data"),
        model=inputs_of(ATTACK, "model"),
        settings=settings_of(ATTACK),
    output:
        **outputs_of(ATTACK),
    log:
        log_of(ATTACK),
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("measure", gpu=True),
    params:
        job=job(ATTACK),
    message:
        "Attack {wildcards.dataset}/{wildcards.model}{wildcards.radius}, shard {wildcards.shard} ({params.job.why})"
    shell:
        RUN_JOB
