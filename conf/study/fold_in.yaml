parts:
  sample:
    title: "Retrieval against the share of documents that the topics are learned on (Lu et al., Figure 12)"
    grid:
      task: retrieval
      dataset: [cranfield, med, cacm, vaswani]
      task.sample: [0.05, 0.25, 1.0]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.5, beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    x: task.sample
    y: map
    baselines: baseline_map
    findings:
      - claim: A 5% sample with fold-in is enough
        a: {task.sample: 0.05}
        b: {task.sample: 1.0}
        expect: not_worse
