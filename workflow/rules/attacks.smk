rule attack:
    input:
        data="results/{name}/data/{dataset}.safetensors",
        model="results/{name}/models/{dataset}/{model}.safetensors",
        settings=settings_of("attack/{dataset}/{model}{radius}/{shard}"),
    output:
        "results/{name}/attacks/{dataset}/{model}{radius}/{shard}.parquet",
    log:
        "results/{name}/logs/attack/{dataset}/{model}{radius}/{shard}.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("measure", gpu=True),
    params:
        job=job("attack/{dataset}/{model}{radius}/{shard}"),
    message:
        "Attack {wildcards.dataset}/{wildcards.model}{wildcards.radius}, shard {wildcards.shard} ({params.job.why})"
    shell:
        RUN_JOB


rule replicate:
    input:
        data="results/{name}/data/{dataset}.safetensors",
        model="results/{name}/models/{dataset}/{model}.safetensors",
        settings=settings_of("replicate/{dataset}/{model}"),
    output:
        "results/{name}/replications/{dataset}/{model}.parquet",
    log:
        "results/{name}/logs/replicate/{dataset}/{model}.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("measure", gpu=True),
    params:
        job=job("replicate/{dataset}/{model}"),
    message:
        "Attack {wildcards.dataset}/{wildcards.model} as the thesis did ({params.job.why})"
    shell:
        RUN_JOB


rule compare_attacks:
    input:
        data="results/{name}/data/{dataset}.safetensors",
        models=inputs_of("compare_attacks/{dataset}", "models"),
        settings=settings_of("compare_attacks/{dataset}"),
    output:
        "results/{name}/comparisons/{dataset}.parquet",
    log:
        "results/{name}/logs/compare_attacks/{dataset}.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("measure", gpu=True),
    params:
        job=job("compare_attacks/{dataset}"),
    message:
        "Run each attack alone on {wildcards.dataset} ({params.job.why})"
    shell:
        RUN_JOB


rule transfer_attacks:
    input:
        data="results/{name}/data/{dataset}.safetensors",
        models=inputs_of("transfer_attacks/{dataset}", "models"),
        settings=settings_of("transfer_attacks/{dataset}"),
    output:
        "results/{name}/transfer/{dataset}.parquet",
    log:
        "results/{name}/logs/transfer_attacks/{dataset}.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("measure", gpu=True),
    params:
        job=job("transfer_attacks/{dataset}"),
    message:
        "Try each model's attack on the others, on {wildcards.dataset} ({params.job.why})"
    shell:
        RUN_JOB


rule attack_examples:
    input:
        data="results/{name}/data/{dataset}.safetensors",
        models=inputs_of("attack_examples/{dataset}", "models"),
        settings=settings_of("attack_examples/{dataset}"),
    output:
        "results/{name}/examples/{dataset}.safetensors",
    log:
        "results/{name}/logs/attack_examples/{dataset}.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("measure", gpu=True),
    params:
        job=job("attack_examples/{dataset}"),
    message:
        "Attack a few images of {wildcards.dataset} for Figure 4.3.1 ({params.job.why})"
    shell:
        RUN_JOB


rule attack_photo:
    input:
        data=inputs_of("attack_photo", "data"),
        model=inputs_of("attack_photo", "model"),
        download=inputs_of("attack_photo", "download"),
        settings=settings_of("attack_photo"),
    output:
        "results/{name}/photo.safetensors",
    log:
        "results/{name}/logs/attack_photo.log",
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG.threads
    resources:
        **resources_for("measure", gpu=True),
    params:
        job=job("attack_photo"),
    message:
        "Attack the photo of Figure 1.0.1 ({params.job.why})"
    shell:
        RUN_JOB
