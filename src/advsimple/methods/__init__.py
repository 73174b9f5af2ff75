"""The options of each way to get a model. Each names its trainer, and none loads torch."""
