# Each output's title and caption, in the order of the report.
figure_1_0_1:
  title: "Figure 1.0.1: an adversarial image"
  caption: A small targeted change to each pixel, and the classifier's labels and confidences before and after.
figure_1_0_2:
  title: "Figure 1.0.2: sizes of perturbation"
  caption: The first ten test images, with their left halves darkened. The customary radius of 8/255 is hard to see.
figure_2_3_1:
  title: "Figure 2.3.1: the two-bit toy problem"
  caption: All pairs of natural and robust error that randomized classifiers can reach, and the efficient frontier.
figure_3_2_1:
  title: "Figure 3.2.1: isotropic Gaussians, fixed SAR"
  caption: Robust against natural error for unbiased linear classifiers, as the signal-to-noise ratio changes.
figure_3_2_2:
  title: "Figure 3.2.2: isotropic Gaussians, fixed SNR minus SAR"
  caption: The least robust error is the same on each curve. At high SNR, a tiny natural error says little about robust error.
figure_3_3_1:
  title: "Figure 3.3.1: general Gaussians"
  caption: Achievable regions, optimal classifiers and the frontiers of Theorem 3.3.1, for three directions of the mean.
table_4_1:
  title: "Table 4.1: kernels"
  caption: The classical kernels of Chapter 4, as the code defines them.
table_4_2:
  title: "Table 4.2: natural and robust accuracy"
  caption: Binary classifiers under an L2 attack, beside the thesis's values. Only the robust network is trained against an adversary.
svm_sweep:
  title: The choice of C
  caption: The thesis chose C on test accuracy. Here it is chosen on validation, among these candidates.
figure_4_3_1:
  title: "Figure 4.3.1: adversarial examples"
  caption: PGD with the whole radius, against the models of Table 4.2. A frame marks an image that kept its label.
figure_4_4_1:
  title: "Figure 4.4.1: the margin bound"
  caption: Theorem 4.4.4's lower bound on the data margin, which grows without limit as the geometric margin nears the square root of 2.
figure_4_5_1:
  title: "Figure 4.5.1: geometric and data margins"
  caption: The RBF classifiers of Table 4.2. Misclassified images lie at the lower left, and robust ones above the radius. Where many pixels are black, the pixel box gives each predicted class its own slope.
figure_4_5_1_certificates:
  title: Certificates for Figure 4.5.1
  caption: Radii proven safe against the distances that the attack needed. No point may lie above the diagonal.
figure_margin_study:
  title: When the margins are proportional
  caption: Data margin against geometric margin for each kernel family and a network's last layer, with the slope that a first-order argument predicts (section 4.5's open questions).
margin_study:
  title: Slopes of the margins
  caption: The margins are proportional where the gradient's norm varies little between images, and that norm sets the slope.
robust_kernels:
  title: Robust kernel classifiers
  caption: The methods of section 4.6 and ours, beside a constant classifier and a robust network. A certified accuracy above the constant's refutes section 4.7's conjecture.
figure_accuracy_radius:
  title: Accuracy against radius
  caption: True robust accuracy lies in the shaded band, between the certificate and the attack.
figure_frontier:
  title: The natural-robust frontier
  caption: Every model's natural accuracy and its accuracy under the strongest attack.
collapse:
  title: Which losses collapse
  caption: The hinge loss grows without bound on images that cannot be made robust, so w = 0 can be its minimum.
regularisation_path:
  title: The regularisation path
  caption: The SVMs among which sections 4.6.2 and 4.6.3 choose, from the constant classifier on.
table_5_1:
  title: "Table 5.1: retraining embeddings"
  caption: Adversarial retraining of a network's last layer, or of all its layers, on all classes.
figure_retraining:
  title: Training curves for Table 5.1
  caption: Each panel is a row of Table 5.1.
figure_linear_classifiers:
  title: Linear classifiers, soft margins and kernels
  caption: Three ways to separate points in the plane; an outlier, which a soft margin ignores; and XOR, which needs a kernel.
claims:
  title: Verdicts
  caption: Each checkable claim of the thesis, with its rule and our verdict.
report:
  title: Report
  caption: The verdicts, and then every figure and table, on one page.
