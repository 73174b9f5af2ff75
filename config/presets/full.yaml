# All of MNIST and CIFAR-10, with networks trained here.
models:
  natural_nn:
    per_dataset: {cifar10: {epochs: 6}}
  robust_nn:
    per_dataset: {mnist: {widths: [32, 64, 256], epochs: 3}}
  certified_centres:
    epochs: 8
    strongest_size: all
    per_dataset: {mnist: {centres: 2000, epochs: 10}}
  learned_centres:
    per_dataset: {mnist: {centres: 2000, epochs: 6, strongest_size: all}}
