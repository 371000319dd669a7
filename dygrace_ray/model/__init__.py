"""One graph autoencoder per class: features, training, calibration and scoring."""
