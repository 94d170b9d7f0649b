parts:
  error:
    title: "Thirteen scenes, 10% labelled (Reisinger et al.)"
    grid:
      task: classification
      task.protocol: logistic
      task.features: [[topics, unigram]]
      task.train_fraction: 0.1
      task.repeats: 10
      dataset: scenes
      n_topics: 20
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01}
      movMF: {model: movmf, model.weighting: tf}
      Positive SAM: {model: sam_positive, model.weighting: tf}
      SAM: {model: sam, model.weighting: tf}
    y: error
    baselines: unigram_error
    findings:
      - claim: SAM's features beat LDA's
        a: {line: SAM}
        b: {line: LDA}
      - claim: SAM's features beat movMF's
        a: {line: SAM}
        b: {line: movMF}
