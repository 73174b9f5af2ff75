rule attack:
    input:
        data_file("{dataset}"),
        model_file("{dataset}", "{model}", "{seed}"),
    output:
        result("attacks/{dataset}/{model}{seed}/{shard}.parquet"),
    log:
        result("logs/attack/{dataset}/{model}{seed}/{shard}.log"),
    benchmark:
        result("benchmarks/attack/{dataset}/{model}{seed}/{shard}.tsv")
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG["threads"]
    resources:
        mem_mb=memory("measure"),
        runtime=minutes("measure"),
        gpu=GPUS,
        gres=GRES,
    params:
        job=attack_job,
    shell:
        COMMAND


rule attack_examples:
    input:
        data_and_models("figure_4_3_1"),
    output:
        result("examples/{dataset}.safetensors"),
    log:
        result("logs/attack_examples/{dataset}.log"),
    benchmark:
        result("benchmarks/attack_examples/{dataset}.tsv")
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG["threads"]
    resources:
        mem_mb=memory("measure"),
        runtime=minutes("measure"),
        gpu=GPUS,
        gres=GRES,
    params:
        job=examples_job,
    shell:
        COMMAND


rule attack_photo:
    input:
        photo_inputs(),
    output:
        result("photo.safetensors"),
    log:
        result("logs/attack_photo.log"),
    benchmark:
        result("benchmarks/attack_photo.tsv")
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG["threads"]
    resources:
        mem_mb=memory("measure"),
        runtime=minutes("measure"),
        gpu=GPUS,
        gres=GRES,
    params:
        job=literal(photo_job()),
    shell:
        COMMAND


rule darken_images:
    input:
        data_file(SETTINGS.dataset_of("figure_1_0_2")),
    output:
        result("darkened.safetensors"),
    log:
        result("logs/darken_images.log"),
    benchmark:
        result("benchmarks/darken_images.tsv")
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory("small"),
        runtime=minutes("small"),
    params:
        job=literal(job("darken_images", radii=CONFIG["figure_1_0_2"]["radii"])),
    shell:
        COMMAND


rule measure_margins:
    input:
        data_file("{dataset}"),
        model_file("{dataset}", CONFIG["figure_4_5_1"]["model"]),
    output:
        result("margins/{dataset}.parquet"),
    log:
        result("logs/measure_margins/{dataset}.log"),
    benchmark:
        result("benchmarks/measure_margins/{dataset}.tsv")
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG["threads"]
    resources:
        mem_mb=memory("measure"),
        runtime=minutes("measure"),
        gpu=GPUS,
        gres=GRES,
    params:
        job=literal(job("measure_margins", size=CONFIG["figure_4_5_1"]["size"])),
    shell:
        COMMAND


rule measure_margin_study:
    input:
        data_and_models("margin_study"),
    output:
        result("margin_study/{dataset}.parquet"),
    log:
        result("logs/measure_margin_study/{dataset}.log"),
    benchmark:
        result("benchmarks/measure_margin_study/{dataset}.tsv")
    conda:
        TORCH_ENVIRONMENT
    threads: CONFIG["threads"]
    resources:
        mem_mb=memory("measure"),
        runtime=minutes("measure"),
        gpu=GPUS,
        gres=GRES,
    params:
        job=margin_study_job,
    shell:
        COMMAND


rule measure_theory:
    output:
        result("theory/figure_{figure}.parquet"),
    log:
        result("logs/measure_theory/{figure}.log"),
    benchmark:
        result("benchmarks/measure_theory/{figure}.tsv")
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory("small"),
        runtime=minutes("small"),
    params:
        job=lambda wildcards: job(
            "measure_theory",
            figure=wildcards.figure,
            values=CONFIG["theory"][f"figure_{wildcards.figure}"],
        ),
    shell:
        COMMAND


rule measure_theory_claims:
    output:
        result("theory/claims.parquet"),
    log:
        result("logs/measure_theory_claims.log"),
    benchmark:
        result("benchmarks/measure_theory_claims.tsv")
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory("small"),
        runtime=minutes("small"),
    params:
        job=literal(job("measure_theory_claims", seed=SEEDS[0])),
    shell:
        COMMAND


rule measure_kernels:
    output:
        result("kernels/definitions.parquet"),
        result("kernels/bounds.parquet"),
    log:
        result("logs/measure_kernels.log"),
    benchmark:
        result("benchmarks/measure_kernels.tsv")
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory("small"),
        runtime=minutes("small"),
    params:
        job=literal(job("measure_kernels")),
    shell:
        COMMAND


rule measure_plane:
    output:
        result("plane.safetensors"),
    log:
        result("logs/measure_plane.log"),
    benchmark:
        result("benchmarks/measure_plane.tsv")
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory("small"),
        runtime=minutes("small"),
    params:
        job=literal(job("measure_plane", seed=SEEDS[0])),
    shell:
        COMMAND
