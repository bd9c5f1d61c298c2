# Every classifier, with its defaults, on the sample data's CSV files.
samples:
  signal: {files: ../sample_data/signal.csv, scale: 0.125}
  ttbar: {class: background, files: ../sample_data/ttbar.csv, scale: 0.6}
  wjets: {class: background, files: ../sample_data/wjets.csv, scale: 0.9}
weight: genWeight * puWeight
variables: [lep_pt, met, abs(lep_eta), dphi, cos_theta, nJet, ht]
spectators: [mass]

methods:
  cuts:
  fisher:
  qda:
  logistic:
  polynomial:
  likelihood:
  mixture:
  kde:
  pders:
  knn:
  svm:
  mlp:
  bnn:
  tree:
  forest:
  bdt:
  adaboost: {type: bdt, boost: adaboost}
  rulefit:
  category:
    regions:
      - {cut: nJet == 0, method: qda, variables: [lep_pt, met, dphi, cos_theta]}
      - {cut: nJet > 0, method: bdt}
  auto:
