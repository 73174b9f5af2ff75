rule train:
    input:
        training_inputs,
    output:
        result("models/{dataset}/{model}{seed}.safetensors"),
    log:
        result("logs/train/{dataset}/{model}{seed}.log"),
    benchmark:
        result("benchmarks/train/{dataset}/{model}{seed}.tsv")
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG["threads"]
    resources:
        mem_mb=memory("train"),
        runtime=minutes("train"),
        gpu=GPUS,
        gres=GRES,
    params:
        job=training_job,
    shell:
        COMMAND


rule retrain:
    input:
        retraining_inputs,
    output:
        result("retraining/{row}{seed}.parquet"),
        result("retraining/{row}{seed}.safetensors"),
    log:
        result("logs/retrain/{row}{seed}.log"),
    benchmark:
        result("benchmarks/retrain/{row}{seed}.tsv")
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG["threads"]
    resources:
        mem_mb=memory("train"),
        runtime=minutes("train"),
        gpu=GPUS,
        gres=GRES,
    params:
        job=lambda wildcards: job(
            "retrain", **SETTINGS.retraining(wildcards.row, seed_of(wildcards))
        ),
    shell:
        COMMAND
