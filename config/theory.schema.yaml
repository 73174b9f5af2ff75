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
