# As full, with the thesis's networks and recipes, and CLIP. It needs a GPU.
extends: full
threads: 4
models:
  laplace_rff:
    per_dataset: {cifar10: {replication: {robust_size: all}}}
  natural_nn:
    per_dataset: {cifar10: {method: zoo, name: Standard, norm: l2}}
  robust_nn:
    per_dataset:
      # Rony et al. (2019).
      mnist:
        architecture: small_cnn
        widths: [32, 64, 200]
        steps: 100
        random_start: false
        binary_adversary: false
        clean_share: 0
        optimizer: sgd
        rate: 0.01
        epochs: 50
        milestones: [30/50]
        hold_out: false
      cifar10: {method: zoo, name: Gowal2020Uncovering_extra, norm: l2}
  robust_linf_nn:
    method: zoo
    name: Engstrom2019Robustness
    norm: linf
    datasets: [cifar10]
    tables: []
photo: {name: openai/clip-vit-base-patch32}
table_5_1:
  robust: robust_linf_nn
  moving_statistics: true
  both_statistics: false
  optimizer: sgd
  rate: 0.1
  weight_decay: 5.0e-4
  epochs: 150
  scratch_epochs: 150
  milestones: [1/3, 2/3]
  steps: 20
  scratch_steps: 20
  step_size: 1/255
  random_start: false
  clean_share: 0
  shift: 4
  evaluations: 30
  curve_size: 10000
  strongest_size: 1000
