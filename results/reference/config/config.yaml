# The default data sets and models. A preset, then your own file, then --config override them key
# by key. docs/keys.md lists every key with its default.
preset: quick

# For clusters. `device: cpu` asks for no GPU. A mem_mb of null means memory_gb + 2 GB.
resources:
  small: {mem_mb: 2000, runtime: 15}
  data: {mem_mb: 4000, runtime: 30}
  train: {mem_mb: null, runtime: 180}
  measure: {mem_mb: 6000, runtime: 180}

datasets:
  mnist: {source: mnist, label: MNIST, eps: 2}
  cifar10: {source: cifar10, label: CIFAR-10, eps: 0.5}
  mnist10:
    source: mnist
    label: MNIST, ten classes
    classes: all
    eps: [1.58, 2]
    models: [certified_centres, certified_centres_2, curved_centres, curved_centres_2]
# Removing the data set on the right, or giving it another source, removes the one on the left.
variants: {mnist10: mnist}
# If your model has one of these common names and states its `method`, it inherits no key from ours.
common_names: [mlp, cnn, ntk, tuned_rbf, untrained_cnn, untrained_features, cnn_features]

sweeps:
  rbf:
    model: rbf
    values: {bandwidth: [1, 1/2, 1/4, 1/8, 1/16], absolute_C: [1, 10, 1000]}
    train_size: 5000

# `null` leaves out their tables and figures.
transfer:
  models:
    [linear, poly2, rbf, rbf_rff, laplace_rff, tuned_rbf, ntk, untrained_features, cnn_features,
     mlp, cnn, natural_nn, robust_nn]
  second_seed: [rbf_rff, mlp, cnn, natural_nn]
  distances: [rbf, tuned_rbf, ntk, mlp, cnn, natural_nn]
nearest_centres: {}

methods:
  path: {validation_size: 500}

models:
  constant: {method: constant, label: Constant, tables: [robust_kernels]}
  # On MNIST and CIFAR-10, the seven rows of Table 4.2 have the settings of the thesis's notebooks.
  # On other data, C is chosen on validation.
  linear:
    method: svm
    label: Linear
    kernel: linear
    replication: &balanced {balanced: true}
    per_dataset: {mnist: {absolute_C: 0.1}, cifar10: {absolute_C: 0.1}}
  poly2:
    method: svm
    label: Polynomial (degree 2)
    kernel: polynomial
    replication: *balanced
    per_dataset: {mnist: {gamma: auto, absolute_C: 1000}, cifar10: {gamma: auto, absolute_C: 10}}
  rbf:
    method: svm
    label: RBF
    replication: *balanced
    per_dataset:
      mnist: {absolute_C: 1000}
      cifar10: {absolute_C: 10, replication: {robust_size: 1024}}
  rbf_rff:
    method: random_features
    label: RBF RFF
    per_dataset: {mnist: &cosines {features: 4096, trainer: adam}, cifar10: *cosines}
  laplace_rff:
    method: random_features
    label: Laplace RFF
    kernel: laplace_l1
    per_dataset:
      mnist: &cauchy {<<: *cosines, epochs: 90, frequency_seed: 42}
      cifar10: {<<: *cauchy, replication: {split: train}}
  natural_nn:
    method: network
    label: Natural NN
    per_dataset:
      mnist: &mlp
        architecture: mlp
        widths: [256, 256]
        standardise: [0.1307, 0.3081]
        fed_raw: true
        optimizer: sgd
        rate: 0.01
        weight_decay: 1.0e-4
        batch_size: 200
        epochs: 40
        smoothing: 0
        hold_out: false
      cifar10:
        architecture: resnet
        widths: [64, 128]
        rate: 0.04
        shift: 1
        flip: true
        replication: &first {natural_size: 1024}
  robust_nn:
    method: network
    label: Robust NN
    tables: [table_4_2, robust_kernels]
    adversary: pgd
    binary_adversary: true
    smoothing: 0
    per_dataset:
      mnist: {adversary: ddn, norm: l2, eps: 2.4, steps: 5}
      cifar10:
        {architecture: resnet, widths: [32, 64], rate: 0.04, steps: 1, flip: true, replication: *first}

  standardised_nn:
    <<: *mlp
    method: network
    label: Natural NN, standardised
    fed_raw: false
    datasets: [mnist]
    tables: [audit]
  laplace_l2_rff:
    <<: &ours {replication: null}
    method: random_features
    label: Laplace RFF (L2 form)
    kernel: laplace
  perceptron: {<<: *ours, method: perceptron, label: Perceptron}
  logistic: {<<: *ours, method: logistic, label: Logistic regression}

  # The study of which networks fail as kernels do. Its two networks share one recipe, and learn
  # the same two labels as the kernels do.
  tuned_rbf:
    <<: &matched {tables: [], train_size: 10000, validation_size: 1000, test_size: 250}
    method: svm
    label: RBF, width chosen on validation
    bandwidth: [1, 1/2, 1/4, 1/8]
    per_dataset: &fewer {cifar10: {test_size: 100}}
  ntk: {<<: *matched, method: svm, label: Neural tangent kernel, kernel: ntk, per_dataset: *fewer}
  mlp:
    <<: &plain
      {<<: *matched, method: network, optimizer: sgd, rate: 0.02, milestones: [0.75], batch_size: 64,
       smoothing: 0, epochs: 20, two_classes: true}
    label: Fully connected NN
    architecture: mlp
    widths: [512, 512]
    per_dataset: {mnist: {standardise: [0.13, 0.31]}, cifar10: {standardise: [0.47, 0.25]}}
  cnn: {<<: *plain, label: Convolutional NN}
  untrained_cnn: {<<: *plain, label: "Convolutional NN, untrained", epochs: 0}
  untrained_features:
    {<<: *matched, method: svm, label: SVM on untrained convolutions, features: untrained_cnn}
  cnn_features: {<<: *matched, method: svm, label: SVM on trained convolutions, features: cnn}

  basis_hinge:
    <<: &robust {tables: [robust_kernels], train_size: all}
    method: adversarial
    label: Data basis, hinge (4.6.1)
    per_dataset: &wide {cifar10: {width: 1}}
  rff_hinge:
    <<: *robust
    method: adversarial
    label: Random features, hinge (4.6.1)
    basis: random_features
    width: 1
  linear_bound:
    <<: *robust
    method: path
    label: Linear, margin bound (4.6.2)
    kernel: linear
    C: [3, 30, 300]
    radius_factors: [1]
  margin_bound:
    <<: *robust
    method: path
    label: RBF, margin bound (4.6.2)
    radius_factors: [1, 0.5, 0.25, 0.1, 0.05, 0.025]
    per_dataset: *wide
  regularised:
    <<: *robust
    method: path
    label: RBF, regularised (4.6.3)
    per_dataset: *wide
  linear_bounded:
    <<: *robust
    method: adversarial
    label: Linear, bounded loss
    basis: pixels
    loss: bounded
    centres: 500
    rate: 1
  basis_bounded:
    <<: *robust
    method: adversarial
    label: Data basis, bounded loss
    loss: bounded
    per_dataset: *wide
  learned_centres:
    <<: *robust
    method: prototypes
    label: Learned centres, adversarial
    objective: attack
    first_width: 0.3
    width: 0.15
    batch_size: 128
    rate: 0.01
    per_dataset:
      cifar10: {centres: 500, first_width: 0.08, width: 0.08, rate: 0.003, steps: 1, flip: true}
  certified_centres:
    <<: &certified {<<: *robust, method: prototypes, bits: 8}
    label: Learned centres, certified
    per_dataset:
      mnist: &digits {recycle: true, warm_up: 0.2}
      mnist10: {<<: *digits, eps: 1.55, temperature: 1.2}
      cifar10:
        centres: 500
        first_width: 0.15
        width: 0.02
        temperature: 2
        rate: 0.01
        box: false
        flip: true
  certified_centres_2:
    <<: [*certified, *digits]
    label: Learned centres, certified, for radius 2
    datasets: [mnist10]
    eps: 1.8
  curved_centres: &curved
    <<: *certified
    label: Learned centres behind the curve
    datasets: [mnist, mnist10]
    curve: true
    # Nothing is chosen during the run, so it holds out as few images as it can.
    validation_size: 2
    recycle: true
    neighbours: 6
    rivals: 4
    temperature: 0.8
    rate: 0.015
    warp: 1
    sharpen: 1.2
  curved_centres_2:
    <<: *curved
    label: Learned centres behind the curve, for radius 2
    datasets: [mnist10]
    eps: 1.85
