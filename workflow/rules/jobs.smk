# The inputs and arguments of each job that prepares data, trains or measures.

DOWNLOADED = ("mnist", "fashion_mnist", "cifar10")


def data_inputs(wildcards):
    source = DATASETS[wildcards.dataset]["source"]
    return [f"{RESULTS}/downloads/{source}.json"] if source in DOWNLOADED else []


def data_job(wildcards):
    entry = DATASETS[wildcards.dataset]
    keys = {key: entry.get(key) for key in ("source", "path", "positive", "test_fraction")}
    return job("prepare_data", name=wildcards.dataset, content=fingerprint(keys["path"]), **keys)


def training_inputs(wildcards):
    entry = SETTINGS.entry(wildcards.dataset, wildcards.model)
    inputs = [data_file(wildcards.dataset)]
    if entry["method"] == "zoo":
        inputs.append(f"{RESULTS}/downloads/zoo/{entry['norm']}/{entry['name']}.json")
    return inputs


def training_job(wildcards):
    method = SETTINGS.entry(wildcards.dataset, wildcards.model)["method"]
    settings = SETTINGS.training(wildcards.dataset, wildcards.model, seed_of(wildcards))
    if method == "module":
        source = Path(settings["factory"].rpartition(":")[0]).expanduser()
        settings["content"] = [
            code_hash(source, (source.parent,)),
            fingerprint(settings["weights"]),
        ]
    return job(f"train_{method}", **settings)


def attack_job(wildcards):
    dataset, model = wildcards.dataset, wildcards.model
    certified = model in SETTINGS.models(dataset, "robust_kernels")
    return job(
        "attack_and_certify" if certified else "attack",
        shard=int(wildcards.shard) - 1,
        shards=SHARDS,
        **SETTINGS.attack(dataset, model, seed_of(wildcards)),
    )


def data_and_models(section):
    def inputs(wildcards):
        models = SETTINGS.chosen(section, wildcards.dataset)
        return [data_file(wildcards.dataset), *(model_file(wildcards.dataset, m) for m in models)]

    return inputs


def examples_job(wildcards):
    models = SETTINGS.chosen("figure_4_3_1", wildcards.dataset)
    settings = CONFIG["figure_4_3_1"] | {"models": models}
    return job("attack_examples", eps=DATASETS[wildcards.dataset]["eps"], **settings)


def margin_study_job(wildcards):
    settings = CONFIG["margin_study"] | {
        "models": SETTINGS.chosen("margin_study", wildcards.dataset)
    }
    return job("measure_margin_study", seed=SEEDS[0], **settings)


def retraining_inputs(wildcards):
    table, dataset = CONFIG["table_5_1"], SETTINGS.dataset_of("table_5_1")
    # The last row takes only its architecture from its base: the robust one's, if that is given.
    base = table["natural"] if wildcards.row.startswith("natural") else table["robust"]
    if base is None and wildcards.row != "random":
        return [data_file(dataset), f"{RESULTS}/retraining/random{wildcards.seed}.safetensors"]
    return [data_file(dataset), model_file(dataset, base or table["natural"], wildcards.seed)]


def photo_inputs():
    classifier, dataset = CONFIG["photo"]["classifier"], SETTINGS.first_dataset
    if classifier in ("timm", "clip"):
        return [f"{RESULTS}/downloads/photo_model.json"]
    return [data_file(dataset), model_file(dataset, classifier)]


def photo_job():
    photo = CONFIG["photo"]
    if photo["classifier"] in ("timm", "clip"):
        return job("attack_photo", content=fingerprint(photo["path"]), **photo)
    keys = {key: photo[key] for key in ("target", "eps", "steps")}
    return job("attack_digit", dataset_label=DATASETS[SETTINGS.first_dataset]["label"], **keys)
