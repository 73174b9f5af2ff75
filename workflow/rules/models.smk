rule download_checkpoint:
    input:
        settings=settings_of("download_checkpoint/{file}"),
    output:
        "results/{name}/downloads/checkpoints/{file}.json",
    log:
        "results/{name}/logs/download_checkpoint/{file}.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("data"),
    params:
        job=job("download_checkpoint/{file}"),
    message:
        "Download the checkpoint {wildcards.file} ({params.job.why})"
    shell:
        RUN_JOB


rule download_photo_model:
    input:
        settings=settings_of("download_photo_model"),
    output:
        "results/{name}/downloads/photo_model.json",
    log:
        "results/{name}/logs/download_photo_model.log",
    localrule: True
    conda:
        CPU_ENVIRONMENT
    resources:
        **resources_for("data"),
    params:
        job=job("download_photo_model"),
    message:
        "Download the photo's classifier ({params.job.why})"
    shell:
        RUN_JOB


rule train:
    input:
        data="results/{name}/data/{dataset}.safetensors",
        download=inputs_of("train/{dataset}/{model}", "download"),
        settings=settings_of("train/{dataset}/{model}"),
    output:
        "results/{name}/models/{dataset}/{model}.safetensors",
    log:
        "results/{name}/logs/train/{dataset}/{model}.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("train", gpu=True),
    params:
        job=job("train/{dataset}/{model}"),
    message:
        "Train {wildcards.dataset}/{wildcards.model} ({params.job.why})"
    shell:
        RUN_JOB


rule retrain:
    input:
        data=inputs_of("retrain/{row}", "data"),
        model=inputs_of("retrain/{row}", "model"),
        settings=settings_of("retrain/{row}"),
    output:
        "results/{name}/retraining/{row}.parquet",
        "results/{name}/retraining/{row}.safetensors",
    log:
        "results/{name}/logs/retrain/{row}.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("train", gpu=True),
    params:
        job=job("retrain/{row}"),
    message:
        "Retrain the row {wildcards.row} of Table 5.1 ({params.job.why})"
    shell:
        RUN_JOB


rule sweep:
    input:
        data="results/{name}/data/{dataset}.safetensors",
        download=inputs_of("sweep/{sweep}/{dataset}/{part}", "download"),
        settings=settings_of("sweep/{sweep}/{dataset}/{part}"),
    output:
        "results/{name}/sweeps/{sweep}/{dataset}/{part}.parquet",
    log:
        "results/{name}/logs/sweep/{sweep}/{dataset}/{part}.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("train", gpu=True),
    params:
        job=job("sweep/{sweep}/{dataset}/{part}"),
    message:
        "Fit and attack part {wildcards.part} of the sweep {wildcards.sweep} on {wildcards.dataset} ({params.job.why})"
    shell:
        RUN_JOB
