$schema: https://json-schema.org/draft/2020-12/schema
description: The config after the defaults, the preset and the user's keys are merged.
type: object
additionalProperties: false
$defs:
  text: &text {type: string}
  optional_text: &optional_text {type: [string, "null"]}
  name: &name {type: string, pattern: "^[A-Za-z0-9_-]+$"}
  names: &names {type: array, uniqueItems: true, items: *name}
  count: &count {type: integer, minimum: 1}
  size: &size {type: [integer, "null"], minimum: 1, format: size}
  training_size: &training_size {type: [integer, "null"], minimum: 20, format: size}
  positive: &positive {type: number, exclusiveMinimum: 0}
  optional_positive: &optional_positive {type: [number, "null"], exclusiveMinimum: 0}
  positives: &positives {type: array, items: *positive}
  norm: &norm {enum: [l2, linf]}
  training: &training
    epochs: *positive
    batch_size: {type: integer, minimum: 2}
    rate: *positive
    smoothing: {type: number, minimum: 0, exclusiveMaximum: 1}
    shift: {type: integer, minimum: 0}
    flip: {type: boolean}
    steps: *count
    norm: *norm
  sizes: &sizes
    train_size: *training_size
    validation_size: {type: integer, minimum: 2}
    test_size: *size
    strongest_size: *size
    distance_size: *size
    attack_steps: *count
    restarts: *count
  method_keys: &method_keys
    <<: [*training, *sizes]
    method:
      enum: [svm, random_features, perceptron, logistic, constant, network, zoo, module,
             adversarial, path, prototypes]
    kernel: {enum: [linear, polynomial, rbf, laplace, laplace_l1]}
    sigma: *optional_positive
    degree: *count
    C: {type: array, minItems: 1, items: {<<: *positive, format: may-be-infinite}}
    features: *count
    architecture: {enum: [lenet, resnet]}
    widths: {type: array, minItems: 1, items: *count}
    adversary: {enum: [none, pgd, ddn]}
    binary_adversary: {type: boolean}
    eps: *optional_positive
    name: *text
    factory: *optional_text
    arguments: {type: object}
    weights: *optional_text
    basis: {enum: [data, random_features, pixels]}
    loss: {enum: [hinge, bounded]}
    centres: {<<: *size, minimum: 2}
    width: *positive
    first_width: *positive
    radius_factors: *positives
    objective: {enum: [certificate, attack]}
    temperature: *positive
    neighbours: *count
    box: {type: boolean}
  method: &method {type: object, additionalProperties: false, properties: *method_keys}
properties:
  <<: *sizes
  preset: *name
  data_dir: *text
  checkpoint_dir: *text
  mirrors:
    type: object
    additionalProperties: false
    properties:
      mnist: &urls {type: array, minItems: 1, items: *text}
      fashion_mnist: *urls
      cifar10: *urls
  device: {enum: [auto, cpu, cuda]}
  threads: *count
  shards: *count
  memory_gb: *positive
  checkpoint_seconds: {type: number, minimum: 0}
  seeds: {type: array, minItems: 1, uniqueItems: true, items: {type: integer, minimum: 0}}
  solver: {enum: [torch, thundersvm]}
  gres: *optional_text
  resources:
    type: object
    additionalProperties: false
    properties:
      small: &request
        type: object
        additionalProperties: false
        properties: {mem_mb: {type: [integer, "null"], minimum: 1}, runtime: *count}
      data: *request
      train: *request
      measure: *request
  datasets:
    type: object
    propertyNames: *name
    additionalProperties:
      type: [object, "null"]
      additionalProperties: false
      required: [source, eps]
      properties:
        source: {enum: [mlxtend, mnist, fashion_mnist, cifar10, npz, folder]}
        path: *text
        label: *text
        eps: *positive
        positive: {type: [array, "null"], minItems: 1, items: {type: [string, integer]}}
        test_fraction: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
  methods: {type: object, additionalProperties: *method}
  models:
    type: object
    propertyNames: *name
    additionalProperties:
      type: [object, "null"]
      additionalProperties: false
      required: [method]
      properties:
        <<: *method_keys
        label: *text
        datasets: *names
        tables: {type: array, uniqueItems: true, items: {enum: [table_4_2, robust_kernels]}}
        per_dataset: {type: object, additionalProperties: *method}
  photo:
    type: object
    additionalProperties: false
    properties:
      classifier: *name
      name: *text
      path: *optional_text
      labels: {type: [array, "null"], minItems: 2, items: *text}
      target: {type: [string, integer, "null"]}
      eps: {<<: *positive, maximum: 1}
      steps: *count
  figure_1_0_2:
    type: object
    additionalProperties: false
    properties:
      dataset: *name
      radii: {type: array, minItems: 1, items: {type: number, minimum: 0, maximum: 255}}
  figure_4_3_1:
    type: object
    additionalProperties: false
    properties: {models: *names, size: *count, steps: *count}
  figure_4_5_1:
    type: object
    additionalProperties: false
    properties: {model: *name, size: *size}
  margin_study:
    type: object
    additionalProperties: false
    properties:
      models: *names
      bandwidths: *positives
      C: *positive
      train_size: *training_size
      size: *size
  table_5_1:
    type: object
    additionalProperties: false
    properties:
      <<: *training
      dataset: *name
      natural: *name
      robust: *optional_text
      eps: *positive
      scratch_epochs: *positive
      evaluations: *count
      train_size: *training_size
      curve_size: *count
      strongest_size: *size
  theory:
    description: The values behind the figures of Chapters 2 and 3.
    type: object
    additionalProperties: false
    required: [figure_2_3_1, figure_3_2_1, figure_3_2_2, figure_3_3_1]
    properties:
      figure_2_3_1:
        type: object
        additionalProperties: false
        required: [p]
        properties:
          p:
            description: The probability that X2 differs from the label; one panel each.
            type: array
            minItems: 1
            uniqueItems: true
            items: {type: number, minimum: 0, maximum: 1}
      figure_3_2_1:
        type: object
        additionalProperties: false
        required: [snr, sar]
        properties:
          snr: &snr
            description: The length of the mean, in standard deviations; one curve each.
            <<: &series
              type: array
              minItems: 1
              maxItems: 6
              uniqueItems: true
              items: {type: number, exclusiveMinimum: 0}
          sar:
            description: The L2 radius, in standard deviations.
            type: number
            minimum: 0
      figure_3_2_2:
        type: object
        additionalProperties: false
        required: [snr, snr_minus_sar]
        properties:
          snr: *snr
          snr_minus_sar:
            description: Fixes the least robust error. No snr may be smaller than this.
            type: number
      figure_3_3_1:
        type: object
        additionalProperties: false
        required: [scales, eps, dimension, condition, tilt]
        properties:
          scales:
            description: The geometric mean of the covariance's eigenvalues; one region each.
            <<: *series
          eps:
            description: The L2 radius. The mean has length 1.
            type: number
            minimum: 0
          dimension:
            description: The number of features. In two, a region would be only its outline.
            type: integer
            minimum: 3
          condition:
            description: The covariance's largest eigenvalue over its smallest.
            type: number
            minimum: 1
            maximum: 1.0e+12
          tilt:
            description: The tangent of the angle between the mean and its eigenvector.
            type: number
            minimum: 0
