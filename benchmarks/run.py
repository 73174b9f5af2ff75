"""Compare advsimple with its peers on this machine, and print Markdown tables.

uv run --group peers python benchmarks/run.py --data-dir DIR
"""

import argparse
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from attack_strength import compare_attacks
from attack_suite import challenge_certificates, compare_masked, compare_ten_classes
from certificates import measure_tightness
from gpu import measure_gpu
from svm_speed import compare_solvers, measure_scaling

from advsimple.studies import make_plan

ROOT = Path(__file__).parents[1]
PARTS = ("svm", "scaling", "attacks", "networks", "certificates", "tightness")
NETWORKS, RADII = ("natural_nn", "robust_nn"), {"l2": 2.0, "linf": 0.1}
CERTIFIED = {"certified_centres": 1.58, "curved_centres": 1.58, "curved_centres_2": 2.0}


def print_table(title: str, rows: Iterable[dict[str, str]]) -> None:
    print(f"\n## {title}\n")
    for number, row in enumerate(rows):
        if number == 0:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(row.values())} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", default="data", help="a torchvision root folder")
    parser.add_argument("--parts", nargs="+", choices=(*PARTS, "gpu"), default=PARTS)
    parser.add_argument("--preset", default="laptop", help="whose models to attack")
    parser.add_argument("--datasets", nargs="+", default=["mnist", "cifar10"])
    parser.add_argument("--models", nargs="+", help="by default, every row of Table 4.2")
    parser.add_argument(
        "--no-build", action="store_true", help="take the preset's files as they are"
    )
    parser.add_argument("--images", type=int, help="test images for `gpu`")
    given = parser.parse_args()
    data_dir = Path(given.data_dir).expanduser()
    if "gpu" in given.parts:
        print_table("The GPU path", measure_gpu(data_dir, given.images))
    if "tightness" in given.parts:
        shares, counts = measure_tightness(data_dir)
        print_table("Certified radius over the attack's distance", shares)
        print_table("Ten classes under L-infinity", counts)
    # Those two need no preset.
    if set(given.parts) <= {"gpu", "tightness"}:
        return

    settings, results = (
        make_plan(ROOT / "config", {"preset": given.preset}).settings,
        ROOT / "results" / given.preset,
    )
    data = {name: results / "data" / f"{name}.safetensors" for name in given.datasets}
    models = {
        (dataset, model): results / "models" / dataset / f"{model}.safetensors"
        for dataset in data
        for model in given.models
        or (m.name for m in settings.listed("table_4_2") if m.dataset == dataset)
        if "attacks" in given.parts
    }
    networks = {
        name: results / "models" / "mnist" / f"{name}.safetensors"
        for name in NETWORKS
        if "networks" in given.parts and "mnist" in data
    }
    certified = {
        results / "models" / "mnist10" / f"{name}.safetensors": eps
        for name, eps in CERTIFIED.items()
        if "certificates" in given.parts and "mnist" in data
    }
    if not given.no_build:
        targets = [
            str(path.relative_to(ROOT))
            for path in (*data.values(), *models.values(), *networks.values(), *certified)
        ]
        options = [
            "--config",
            f"preset={given.preset}",
            f"data_dir={data_dir.resolve()}",
        ]
        command = [sys.executable, "-m", "snakemake", "--cores", "all", *targets, *options]
        subprocess.run(command, cwd=ROOT, check=True, stdout=sys.stderr)

    if "svm" in given.parts:
        print_table("SVMs against scikit-learn-intelex", compare_solvers(data))
    if "scaling" in given.parts:
        print_table("Ten times the data", measure_scaling(data))
    rows = (
        {"Data": dataset, "Model": model}
        | compare_attacks(path, data[dataset], settings.datasets[dataset].eps)
        for (dataset, model), path in models.items()
    )
    if models:
        print_table("evaluate against AutoAttack, DDN and FMN", rows)
    if networks:
        print_table("Ten classes", compare_ten_classes(networks, data["mnist"], RADII))
        print_table(
            "Masked gradients", compare_masked(networks["natural_nn"], data["mnist"], RADII)
        )
    if certified:
        rows = (challenge_certificates(path, data["mnist"], eps) for path, eps in certified.items())
        print_table("AutoAttack against ten-class certificates", rows)


if __name__ == "__main__":
    main()
