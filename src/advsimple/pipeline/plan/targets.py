"""Every figure and table, in the order of the report.

Each has what it reads, and its function under `reporting/figures/` or `reporting/tables/`. That
function's docstring is its title, and then its caption.
"""

from advsimple.pipeline.config.load import Settings
from advsimple.pipeline.plan import readers
from advsimple.pipeline.plan.readers import Reader, compared_models, kernels, models, theory
from advsimple.pipeline.plan.sweep_jobs import swept


def figures_and_tables(settings: Settings) -> dict[str, tuple[Reader, str]]:
    first, *later = settings.datasets
    natural, robust = models("table_4_2"), models("robust_kernels")
    listed = {
        "figure_1_0_1": (readers.photo, "adversarial_image:draw"),
        "figure_1_0_2": (readers.darkened, "darkened_images:draw"),
        "figure_2_3_1": (theory("figure_2_3_1"), "toy_regions:draw"),
        "figure_3_2_1": (theory("figure_3_2_1"), "isotropic_curves:draw_fixed_sar"),
        "figure_3_2_2": (theory("figure_3_2_2"), "isotropic_curves:draw_fixed_difference"),
        "figure_3_3_1": (theory("figure_3_3_1"), "gaussian_regions:draw"),
        "table_4_1": (kernels("definitions"), "kernels:table_4_1"),
        "table_4_2": (readers.replicated_models, "replication:table_4_2"),
        "audit": (models("table_4_2", "audit"), "accuracy:audit"),
        "attacks": (readers.comparisons, "comparison:attacks"),
        "svm_sweep": (natural, "training:svm_sweep"),
        "figure_4_3_1": (readers.examples(first), "adversarial_examples:draw"),
        **{
            f"figure_4_3_1_{name}": (readers.examples(name), "adversarial_examples:draw")
            for name in later
            if settings.datasets[name].models is None
            or settings.models[name].keys() & set(settings.config.figure_4_3_1.models)
        },
        "figure_transfer": (readers.transfer, "transfer:draw"),
        "transfer": (readers.transfer, "transfer:transfer"),
        "figure_4_4_1": (kernels("bounds"), "margin_bound:draw"),
        "figure_4_5_1": (readers.margins, "margin_scatter:draw_margins"),
        "figure_4_5_1_box": (readers.margins, "margin_scatter:draw_box"),
        "figure_4_5_1_certificates": (readers.margins, "margin_scatter:draw_certificates"),
        "figure_margin_study": (readers.margin_study, "margin_study:draw"),
        "margin_study": (readers.margin_study, "margin_study:margin_study"),
        "figure_certified": (readers.certified, "certified_radius:draw"),
        "robust_kernels": (robust, "accuracy:robust_kernels"),
        "records": (readers.records, "records:records"),
        "figure_accuracy_radius": (
            compared_models("figure_accuracy_radius"),
            "accuracy_radius:draw",
        ),
        "figure_frontier": (compared_models("figure_frontier"), "frontier:draw"),
        "collapse": (robust, "training:collapse"),
        "regularisation_path": (robust, "training:regularisation_path"),
        "table_5_1": (readers.retraining, "retraining:table_5_1"),
        "retraining_diagnostics": (readers.retraining, "retraining:diagnostics"),
        "figure_retraining": (readers.retraining, "retraining:draw"),
        "figure_centres": (readers.nearest_centres("pictures"), "centres:draw"),
        "nearest_centres": (readers.nearest_centres("verdicts"), "nearest_centres:nearest_centres"),
        "figure_linear_classifiers": (readers.plane, "linear_classifiers:draw"),
    }
    if not any(map(readers.is_standard_mnist, settings.datasets.values())):
        del listed["records"]
    if not readers.transfer_datasets(settings):
        del listed["transfer"], listed["figure_transfer"]
    if not readers.with_learned_centres(settings):
        del listed["nearest_centres"], listed["figure_centres"]
    if all(m.method.evidence in ("constant", "network") for m in settings.listed("robust_kernels")):
        del listed["figure_certified"]
    if not settings.own and all(
        model.method.evidence == "constant"
        for model in settings.listed("table_4_2", "robust_kernels")
    ):
        del listed["figure_accuracy_radius"], listed["figure_frontier"]
    if not any(entry.has_margins for entry in settings.datasets.values()):
        listed = {
            name: entry
            for name, entry in listed.items()
            if entry[0] not in (readers.margins, readers.margin_study)
        }
    for name, sweep in settings.config.sweeps.items():
        # A preset's sweep goes with its model.
        if sweep and (
            name in settings.given.get("sweeps", {})
            or any(sweep.model in models for models in settings.models.values())
        ):
            listed[f"figure_sweep_{name}"] = swept(name, sweep), "sweep_curves:draw"
            listed[f"sweep_{name}"] = swept(name, sweep), "sweep_table:sweep"
    return listed
