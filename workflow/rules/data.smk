rule download_data:
    output:
        result("downloads/{source,mnist|fashion_mnist|cifar10}.json"),
    log:
        result("logs/download_data/{source}.log"),
    benchmark:
        result("benchmarks/download_data/{source}.tsv")
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory("data"),
        runtime=minutes("data"),
    params:
        job=lambda wildcards: job("download_data", source=wildcards.source),
    shell:
        COMMAND


rule download_checkpoint:
    output:
        result("downloads/zoo/{norm}/{name}.json"),
    log:
        result("logs/download_checkpoint/{norm}/{name}.log"),
    benchmark:
        result("benchmarks/download_checkpoint/{norm}/{name}.tsv")
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory("small"),
        runtime=minutes("small"),
    params:
        job=lambda wildcards: job("download_checkpoint", **wildcards),
    shell:
        COMMAND


rule download_photo_model:
    output:
        result("downloads/photo_model.json"),
    log:
        result("logs/download_photo_model.log"),
    benchmark:
        result("benchmarks/download_photo_model.tsv")
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory("small"),
        runtime=minutes("small"),
    params:
        job=literal(job("download_photo_model", name=CONFIG["photo"]["name"])),
    shell:
        COMMAND


rule prepare_data:
    input:
        data_inputs,
    output:
        result("data/{dataset}.safetensors"),
    log:
        result("logs/prepare_data/{dataset}.log"),
    benchmark:
        result("benchmarks/prepare_data/{dataset}.tsv")
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory("data"),
        runtime=minutes("data"),
    params:
        job=data_job,
    shell:
        COMMAND
