parts:
  error:
    title: "Il Principe against the number of topics (Reisinger et al.)"
    grid:
      task: classification
      task.protocol: logistic
      task.features: [[topics, unigram]]
      task.repeats: 2
      dataset: principe
      n_topics: [10, 25, 50, 100]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01}
      movMF: {model: movmf}
      Positive SAM: {model: sam_positive}
      SAM: {model: sam}
    x: n_topics
    y: error
    baselines: unigram_error
    findings:
      - claim: SAM's features beat LDA's
        a: {line: SAM}
        b: {line: LDA}
      - claim: SAM's features beat movMF's
        a: {line: SAM}
        b: {line: movMF}
      - claim: SAM's features beat bag-of-words
        a: {line: SAM, best: n_topics}
        b: {metric: unigram_error}
