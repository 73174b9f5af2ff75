"""SVM solvers, robust losses and network training."""
