rule train:
    input:
        training_inputs,
    output:
        RESULTS + "/models/{dataset}/{model}{seed}.safetensors",
    log:
        RESULTS + "/logs/train/{dataset}/{model}{seed}.log",
    benchmark:
        RESULTS + "/benchmarks/train/{dataset}/{model}{seed}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG["threads"]
    params:
        job=training_job,
    shell:
        COMMAND


rule retrain:
    input:
        retraining_inputs,
    output:
        RESULTS + "/retraining/{row}{seed}.parquet",
        RESULTS + "/retraining/{row}{seed}.safetensors",
    log:
        RESULTS + "/logs/retrain/{row}{seed}.log",
    benchmark:
        RESULTS + "/benchmarks/retrain/{row}{seed}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG["threads"]
    params:
        job=lambda wildcards: job("retrain", **SETTINGS.retraining(wildcards.row, seed_of(wildcards))),
    shell:
        COMMAND
