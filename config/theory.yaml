# The thesis gives few of these values; docs/theory.md says why each was chosen.
theory:
  figure_2_3_1:
    p: [0.1, 0.25, 0.5]
  figure_3_2_1:
    snr: [0.5, 1, 2, 4]
    sar: 2
  figure_3_2_2:
    snr: [3, 4, 6, 10]
    snr_minus_sar: 2
  figure_3_3_1:
    scales: [0.01, 0.3, 10]
    eps: 0.5
    dimension: 32
    condition: 1000
    tilt: 0.2
