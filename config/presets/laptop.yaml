# Subsets of official MNIST and CIFAR-10. The robust kernel models train on all of both.
warm_start: true
resources:
  train: {mem_mb: 4000, runtime: 30}
  measure: {mem_mb: 4000, runtime: 30}
train_size: 8000
validation_size: 1000
test_size: 1000
strongest_size: 1000
distance_size: 250
attack_steps: 50
restarts: 2
methods:
  adversarial: {centres: 500, epochs: 1}
models:
  natural_nn:
    train_size: 20000
    per_dataset: {mnist: {epochs: 10}, cifar10: {widths: [32, 64], epochs: 3}}
  standardised_nn: {train_size: 20000, epochs: 10}
  robust_nn: {train_size: 20000, epochs: 3}
  tuned_rbf: &small {train_size: 3000, validation_size: 500, test_size: 100}
  ntk: *small
  mlp: {<<: *small, widths: [256, 256], epochs: 15}
  cnn: {<<: *small, epochs: 15}
  untrained_features: *small
  cnn_features: *small
  learned_centres: {epochs: 1}
  certified_centres:
    restarts: 1
    per_dataset: {mnist10: &ten {epochs: 2, distance_size: 100}}
  certified_centres_2: *ten
  curved_centres:
    <<: &curved {centres: 500, epochs: 1, restarts: 1}
    per_dataset: {mnist10: {distance_size: 100}}
  curved_centres_2: {<<: *curved, distance_size: 100}
sweeps:
  rbf: {values: {bandwidth: [1, 1/4, 1/16], absolute_C: [10, 1000]}, train_size: 3000, size: 50}
attack_comparison: {size: 100}
transfer: {size: 150}
figure_4_5_1: {size: 400}
margin_study: {train_size: 1500, size: 50}
table_5_1: {train_size: 20000, epochs: 0.3, scratch_epochs: 1.5, curve_size: 150, strongest_size: 150}
