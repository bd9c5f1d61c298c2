"""Job files to start from."""

JOB = """\
samples:
  signal: {files: s.root}
  background: {files: b.root}
variables: [a, b]
methods:
  bdt:
"""
SHORT_FORMS = """\
samples:
  signal: &common {files: s.root, weight: 1, scale: 0.5, friends: f.root}
  m2.5:
    <<: *common
    class: background
    files: [a.root, b.root]
variables:
  - a
  - r := log(b)
  - {match: "angle_*"}
spectators: mass
define:
split: {folds: 5, by: event}
methods:
  fisher:
  other: qda
  bdt: {depth: 3, transform: pca}
  knn: {type: bdt, trees: 10}
"""
