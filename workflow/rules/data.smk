rule download_data:
    output:
        RESULTS + "/downloads/{source,mnist|fashion_mnist|cifar10}.json",
    log:
        RESULTS + "/logs/download_data/{source}.log",
    benchmark:
        RESULTS + "/benchmarks/download_data/{source}.tsv"
    conda:
        ENVIRONMENT
    localrule: True
    threads: 1
    params:
        job=lambda wildcards: job("download_data", source=wildcards.source),
    shell:
        COMMAND


rule download_checkpoint:
    output:
        RESULTS + "/downloads/zoo/{norm}/{name}.json",
    log:
        RESULTS + "/logs/download_checkpoint/{norm}/{name}.log",
    benchmark:
        RESULTS + "/benchmarks/download_checkpoint/{norm}/{name}.tsv"
    conda:
        ENVIRONMENT
    localrule: True
    threads: 1
    params:
        job=lambda wildcards: job("download_checkpoint", **wildcards),
    shell:
        COMMAND


rule download_photo_model:
    output:
        RESULTS + "/downloads/photo_model.json",
    log:
        RESULTS + "/logs/download_photo_model.log",
    benchmark:
        RESULTS + "/benchmarks/download_photo_model.tsv"
    conda:
        ENVIRONMENT
    localrule: True
    threads: 1
    params:
        job=job("download_photo_model", name=CONFIG["photo"]["name"]),
    shell:
        COMMAND


rule prepare_data:
    input:
        data_inputs,
    output:
        RESULTS + "/data/{dataset}.safetensors",
    log:
        RESULTS + "/logs/prepare_data/{dataset}.log",
    benchmark:
        RESULTS + "/benchmarks/prepare_data/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    params:
        job=data_job,
    shell:
        COMMAND
