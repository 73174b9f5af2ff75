rule attack:
    input:
        data_file("{dataset}"),
        model_file("{dataset}", "{model}", "{seed}"),
    output:
        RESULTS + "/attacks/{dataset}/{model}{seed}/{shard}.parquet",
    log:
        RESULTS + "/logs/attack/{dataset}/{model}{seed}/{shard}.log",
    benchmark:
        RESULTS + "/benchmarks/attack/{dataset}/{model}{seed}/{shard}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG["threads"]
    params:
        job=attack_job,
    shell:
        COMMAND


rule attack_examples:
    input:
        data_and_models("figure_4_3_1"),
    output:
        RESULTS + "/examples/{dataset}.safetensors",
    log:
        RESULTS + "/logs/attack_examples/{dataset}.log",
    benchmark:
        RESULTS + "/benchmarks/attack_examples/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG["threads"]
    params:
        job=examples_job,
    shell:
        COMMAND


rule attack_photo:
    input:
        photo_inputs(),
    output:
        RESULTS + "/photo.safetensors",
    log:
        RESULTS + "/logs/attack_photo.log",
    benchmark:
        RESULTS + "/benchmarks/attack_photo.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG["threads"]
    params:
        job=photo_job(),
    shell:
        COMMAND


rule darken_images:
    input:
        data_file(SETTINGS.dataset_of("figure_1_0_2")),
    output:
        RESULTS + "/darkened.safetensors",
    log:
        RESULTS + "/logs/darken_images.log",
    benchmark:
        RESULTS + "/benchmarks/darken_images.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    params:
        job=job("darken_images", radii=CONFIG["figure_1_0_2"]["radii"]),
    shell:
        COMMAND


rule measure_margins:
    input:
        data_file("{dataset}"),
        model_file("{dataset}", CONFIG["figure_4_5_1"]["model"]),
    output:
        RESULTS + "/margins/{dataset}.parquet",
    log:
        RESULTS + "/logs/measure_margins/{dataset}.log",
    benchmark:
        RESULTS + "/benchmarks/measure_margins/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG["threads"]
    params:
        job=job("measure_margins", size=CONFIG["figure_4_5_1"]["size"]),
    shell:
        COMMAND


rule measure_margin_study:
    input:
        data_and_models("margin_study"),
    output:
        RESULTS + "/margin_study/{dataset}.parquet",
    log:
        RESULTS + "/logs/measure_margin_study/{dataset}.log",
    benchmark:
        RESULTS + "/benchmarks/measure_margin_study/{dataset}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG["threads"]
    params:
        job=margin_study_job,
    shell:
        COMMAND


rule measure_theory:
    output:
        RESULTS + "/theory/figure_{figure}.parquet",
    log:
        RESULTS + "/logs/measure_theory/{figure}.log",
    benchmark:
        RESULTS + "/benchmarks/measure_theory/{figure}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    params:
        job=lambda wildcards: job("measure_theory", figure=wildcards.figure, values=CONFIG["theory"][f"figure_{wildcards.figure}"]),
    shell:
        COMMAND


rule measure_theory_claims:
    output:
        RESULTS + "/theory/claims.parquet",
    log:
        RESULTS + "/logs/measure_theory_claims.log",
    benchmark:
        RESULTS + "/benchmarks/measure_theory_claims.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    params:
        job=job("measure_theory_claims", seed=SEEDS[0]),
    shell:
        COMMAND
