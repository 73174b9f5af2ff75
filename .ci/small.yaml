# Every model and figure of `quick`, on fewer images.
train_size: 800
test_size: 60
attack_steps: 10
restarts: 1
sweeps:
  rbf: {train_size: 400, size: 20}
attack_comparison: {size: 20}
transfer: {size: 20}
figure_4_5_1: {size: 30}
margin_study: {train_size: 300, size: 20}
table_5_1: {curve_size: 30, strongest_size: 20}
