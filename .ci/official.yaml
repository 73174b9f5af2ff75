# A small run on official MNIST and CIFAR-10.
preset: laptop
train_size: 1000
validation_size: 200
test_size: 100
figure_4_5_1: {size: 100}
models:
  linear: null
  poly2: null
  rbf_rff: null
  laplace_rff: null
  robust_nn: null
  laplace_l2_rff: null
  perceptron: null
  logistic: null
