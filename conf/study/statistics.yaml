parts:
  labelled:
    title: "Labelled corpora (Lu et al., Table 1)"
    grid:
      task: clustering
      task.seed: 0
      dataset: [reuters, tdt2]
    measure: statistics

  retrieval:
    title: "Retrieval collections (Lu et al., Table 3)"
    grid:
      task: retrieval
      dataset: [cranfield, med, cacm, vaswani, scifact]
    measure: statistics
