# All of MNIST and CIFAR-10, with networks trained here.
methods:
  svm: &every_image {strongest_size: all}
  random_features: *every_image
  perceptron: *every_image
  logistic: *every_image
  constant: {strongest_size: all, distance_size: 1000}
  adversarial: {distance_size: 1000}
  path: {distance_size: 1000}
  prototypes: {strongest_size: all, distance_size: 1000}
models:
  rbf:
    # With over 30,000 support vectors, a gradient costs 0.4 GFLOP.
    per_dataset: {cifar10: {strongest_size: 1000}}
  natural_nn:
    per_dataset: {cifar10: {epochs: 8}}
  robust_nn:
    per_dataset:
      mnist: {widths: [32, 64, 256], strongest_size: all}
      cifar10: {widths: [64, 128]}
  basis_hinge: *every_image
  certified_centres:
    epochs: 8
    per_dataset: {mnist: {centres: 3000, epochs: 18}, cifar10: {centres: 1000}}
  learned_centres:
    epochs: 3
    per_dataset: {mnist: {centres: 2000, epochs: 6}}
