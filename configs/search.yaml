# A whole search, from cross sections to fit templates. docs/analysis.md walks through it.
lumi: 1000 # 1/pb

samples:
  signal:
    files: ../sample_data/signal.root
    tree: Events
    xsec: 0.25
    sum_weights: Runs/genEventSumw
  ttbar:
    class: background
    files: ../sample_data/ttbar.root
    tree: Events
    xsec: 1.2
    sum_weights: Runs/genEventSumw
  wjets:
    class: background
    files: ../sample_data/wjets.root
    tree: Events
    xsec: 1.8
    sum_weights: Runs/genEventSumw
  data: {files: ../sample_data/data.root, role: data}

weight: genWeight * puWeight

objects:
  Good: {from: Jet, cut: Jet_pt > 30 && abs(Jet_eta) < 2.4, sort: -Jet_pt}
define:
  ht: Sum$(Good_pt)
  n_b: Sum$(Good_btag > 0.6)

cut: lep_pt > 25 && nGood >= 1

variables:
  - {name: lep_pt, label: "lepton $p_T$", unit: GeV}
  - {name: met, label: "missing $E_T$", unit: GeV}
  - abs_eta := abs(lep_eta)
  - dphi
  - cos_theta
  - nGood
  - n_b
  - {name: ht, label: "$H_T$", unit: GeV}
  - {name: jet2_pt, expr: "Good_pt[1]", label: "second jet $p_T$", unit: GeV}
spectators: [mass]

split: {folds: 3, by: event}

variations:
  jesUp: {replace: {Jet_pt: Jet_pt * 1.03}}
  jesDown: {replace: {Jet_pt: Jet_pt * 0.97}}
  puOff: {weight: genWeight}

significance: {metric: asimov, background_error: 0.1}
binning: {min_background: 3, max_mc_error: 0.2}

methods:
  bdt:
