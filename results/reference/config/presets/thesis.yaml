# As full, with the thesis's CIFAR-10 networks and recipes. It needs a GPU.
extends: full
threads: 4
warm_start: false
resources:
  train: {runtime: 1440}
  measure: {runtime: 720}
models:
  rbf:
    per_dataset: {cifar10: {strongest_size: all}}
  laplace_rff:
    per_dataset: {cifar10: {replication: {robust_size: all}}}
  natural_nn:
    per_dataset: {cifar10: {method: zoo, name: Standard, norm: l2}}
  robust_nn:
    per_dataset: {cifar10: {method: zoo, name: Gowal2020Uncovering_extra, norm: l2}}
  # MadryLab's two ResNet-50s, for Table 5.1. We know no hash of the first.
  natural_resnet50:
    method: module
    factory: advsimple.models.published.factories:madry_resnet50
    url: https://www.dropbox.com/s/yhpp4yws7sgi6lj/cifar_nat.pt?dl=1
    mean: [0.4914, 0.4822, 0.4465]
    std: [0.2023, 0.1994, 0.2010]
    datasets: [cifar10]
    tables: []
  robust_linf_nn:
    method: zoo
    name: Engstrom2019Robustness
    norm: linf
    datasets: [cifar10]
    tables: []
table_5_1:
  natural: natural_resnet50
  robust: robust_linf_nn
  scratch: null
  moving_statistics: true
  optimizer: sgd
  rate: 0.1
  weight_decay: 5.0e-4
  epochs: 150
  scratch_epochs: 150
  batch_size: 128
  milestones: [1/3, 2/3]
  steps: 20
  step_size: 1/255
  random_start: false
  clean_share: 0
  shift: 4
  evaluations: 30
  curve_size: 10000
  strongest_size: 1000
