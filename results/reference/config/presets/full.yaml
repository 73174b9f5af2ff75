# All of MNIST and CIFAR-10, with networks trained here.
strongest_size: all
methods:
  constant: {distance_size: 500}
  adversarial: &searched {strongest_size: 1000, distance_size: 500}
  path: *searched
  prototypes: {distance_size: 500}
models:
  rbf_rff: &three {replication: {seeds: 3}}
  laplace_rff:
    <<: *three
    # The thesis attacked all 50,000 training images, which takes twelve CPU minutes a seed.
    per_dataset: {cifar10: {replication: {robust_size: 5000}}}
  natural_nn:
    per_dataset: {mnist: *three, cifar10: {widths: [32, 64], epochs: 8}}
  robust_nn:
    per_dataset: {mnist: {widths: [32, 64, 256]}}
  basis_hinge: {strongest_size: all}
  certified_centres:
    epochs: 8
    per_dataset:
      mnist: &long {centres: 3000, epochs: 42, rate: 0.009, warp: 0.6}
      mnist10: &ten {<<: *long, strongest_size: 500, distance_size: 100}
      cifar10: {centres: 1000, epochs: 36, rate: 0.004, shift: 2}
  certified_centres_2: *ten
  learned_centres:
    strongest_size: 1000
    epochs: 3
    per_dataset: {mnist: {centres: 2000, epochs: 6}}
sweeps:
  rbf: {size: 250, distance_size: 1}
photo:
  classifier: zero_shot
  name: google/siglip-base-patch16-224
  labels: [palace, chair, hat]
  target: hat
  steps: 30
table_5_1: {both_statistics: true, steps: 5, scratch_steps: 2, evaluations: 5}
