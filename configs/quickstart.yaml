# A signal against two backgrounds. Run it with: mvatool train configs/quickstart.yaml
samples:
  signal: {files: ../sample_data/signal.root, tree: Events, scale: 0.0278}
  ttbar: {class: background, files: ../sample_data/ttbar.root, tree: Events, scale: 0.1333}
  wjets: {class: background, files: ../sample_data/wjets.root, tree: Events, scale: 0.2}

weight: genWeight * puWeight

variables:
  - {name: lep_pt, label: "lepton $p_T$", unit: GeV}
  - {name: met, label: "missing $E_T$", unit: GeV}
  - abs_eta := abs(lep_eta)
  - dphi
  - cos_theta
  - nJet
  - {name: jet1_pt, expr: "Jet_pt[0]", label: "leading jet $p_T$", unit: GeV}
spectators: [mass]

methods:
  fisher:
  qda:
  bdt:
