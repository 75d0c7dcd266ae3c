"""What only programs for TPUs have: their Estimator, and finding the TPU."""
