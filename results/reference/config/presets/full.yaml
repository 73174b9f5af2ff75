# All of MNIST and CIFAR-10, with the thesis's own robust network for MNIST.
warm_start: true
strongest_size: all
models:
  rbf_rff: &three {replication: {seeds: 3}}
  laplace_rff:
    <<: *three
    # The thesis attacked all 50,000 training images, which takes twelve CPU minutes a seed.
    per_dataset: {cifar10: {replication: {robust_size: 5000}}}
  natural_nn:
    per_dataset:
      mnist: *three
      cifar10: {widths: [64, 128, 192], epochs: 12, batch_size: 256, shift: 2, smoothing: 0.2}
  robust_nn:
    per_dataset:
      # Rony et al. (2019). The hash is the tensors', since the two files may differ in their bytes.
      mnist:
        method: module
        factory: advsimple.models.published.factories:rony_mnist
        url:
          - https://raw.githubusercontent.com/attackbench/AttackBench/ee2ca2f0a690a1a88c4d507258b00a524d5c4555/attack_evaluation/models/checkpoints/mnist_smallcnn_robust_ddn.pth
          - https://www.dropbox.com/s/9onr3jfsuc3b4dh/mnist.pth?dl=1
        sha256: de351a04b29843a80d99f23af813ce2dbff49f5c39027830e7767bf5a03fd2a7
      cifar10: {widths: [32, 64, 128], epochs: 18}
  certified_centres:
    epochs: 8
    per_dataset:
      mnist: &long {centres: 3000, epochs: 42, rate: 0.009, warp: 0.6}
      mnist10: &ten {<<: *long, distance_size: 100}
      cifar10: {centres: 1000, epochs: 36, rate: 0.004, shift: 2}
  certified_centres_2: *ten
  curved_centres:
    batch_size: 512
    per_dataset:
      mnist: {centres: 3000, epochs: 20}
      mnist10: &curved {centres: 2000, epochs: 16, distance_size: 100}
  curved_centres_2: {<<: *curved, batch_size: 512}
  learned_centres:
    epochs: 3
    per_dataset: {mnist: {centres: 2000, epochs: 6}}
sweeps:
  rbf: {size: 250}
transfer: {size: 1000}
photo:
  classifier: zero_shot
  # OpenAI's CLIP, in open_clip's format.
  name: timm/vit_base_patch32_clip_224.openai
  labels: [palace, chair, hat]
  target: hat
  steps: 30
table_5_1:
  epochs: 1
  batch_size: 32
  steps: 3
  step_size: 4/255
  scratch: robust_nn
  scratch_epochs: 14
  scratch_batch_size: 128
  shift: 2
  curve_size: 1000
  evaluations: 3
