# Jobs with outdated files wait for this one, which puts those away before Snakemake deletes them.
rule update_folder:
    input:
        update_if_outdated,
    output:
        KEYS,
    log:
        f"results/{PLAN.name}/logs/update_folder.log",
    priority: 1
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
        settings=settings_of("download_data/{source}"),
    output:
        "results/{name}/downloads/{source}.json",
    log:
        "results/{name}/logs/download_data/{source}.log",
    wildcard_constraints:
        source="|".join(SOURCES),
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("data"),
    params:
        job=job("download_data/{source}"),
    message:
        "Download {wildcards.source} ({params.job.why})"
    shell:
        RUN_JOB


rule prepare_data:
    input:
        download=inputs_of("prepare_data/{dataset}", "download"),
        settings=settings_of("prepare_data/{dataset}"),
    output:
        "results/{name}/data/{dataset}.safetensors",
    log:
        "results/{name}/logs/prepare_data/{dataset}.log",
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("data"),
    params:
        job=job("prepare_data/{dataset}"),
    message:
        "Prepare {wildcards.dataset} ({params.job.why})"
    shell:
        RUN_JOB
