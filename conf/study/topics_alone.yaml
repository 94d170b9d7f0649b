parts:
  retrieval:
    title: "Retrieval with topics alone (Lu et al., section 6.2)"
    grid:
      task: retrieval
      dataset: [cranfield, med, cacm, vaswani]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.5, beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    y: [map, topics_only_map]
    baselines: baseline_map
    findings:
      - claim: Topics alone retrieve worse than words
        a: {metric: baseline_map}
        b: {metric: topics_only_map}
      - claim: Smoothing with topics helps when λ is tuned
        a: {metric: map}
        b: {metric: baseline_map}
