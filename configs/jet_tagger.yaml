# One example and one score per jet. `apply` writes a branch that lines up with Jet_pt.
per: Jet
samples:
  b: {class: signal, files: ../sample_data/ttbar.root, tree: Events, cut: Jet_isB}
  light: {class: background, files: ../sample_data/ttbar.root, tree: Events, cut: "!Jet_isB"}
variables: [Jet_btag, Jet_mass / Jet_pt, abs(Jet_eta), nJet]
spectators: [Jet_pt]
methods:
  bdt:
