# Capacity: on few noisy events, the training error of a polynomial keeps falling with its degree
# while the error on other events turns up. See plots/scan_polynomial.png.
task: regression
samples:
  ttbar: {files: ../sample_data/ttbar.csv, max_events: 60}
variables: [lep_eta]
target: y := sin(2 * lep_eta) + 0.5 * cos_theta # cos_theta serves as the noise
methods:
  polynomial: {scan: {degree: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14]}}
