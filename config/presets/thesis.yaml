# As full, with the published CIFAR-10 networks and CLIP. It needs a GPU.
extends: full
threads: 4
models:
  natural_nn:
    per_dataset: {cifar10: {method: zoo, name: Standard, norm: l2}}
  robust_nn:
    per_dataset:
      mnist: {epochs: 30, steps: 100}
      cifar10: {method: zoo, name: Engstrom2019Robustness, norm: l2}
  robust_linf_nn:
    method: zoo
    name: Engstrom2019Robustness
    norm: linf
    datasets: [cifar10]
    tables: []
photo:
  classifier: clip
  name: openai/clip-vit-base-patch32
  labels: [palace, chair, hat]
  target: hat
table_5_1:
  robust: robust_linf_nn
  epochs: 5
  scratch_epochs: 30
  steps: 7
  shift: 4
  evaluations: 10
  curve_size: 2000
  strongest_size: 1000
