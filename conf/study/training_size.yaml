parts:
  error:
    title: "Classification against the labelled share (Lu et al., Figure 5)"
    grid:
      task: classification
      task.tune_on_test: true
      task.repeats: 3
      dataset: [reuters, tdt2]
      n_topics: 100
      task.train_fraction: [0.01, 0.02, 0.05, 0.15]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    x: task.train_fraction
    y: [error, combined_error]
    baselines: unigram_error
    findings:
      - claim: With 1 to 2% labelled, topics beat words
        a: {line: LDA, task.train_fraction: [0.01, 0.02]}
        b: {metric: unigram_error, task.train_fraction: [0.01, 0.02]}
      - claim: With more labelled, words beat topics
        a: {metric: unigram_error, task.train_fraction: 0.15}
        b: {line: LDA, task.train_fraction: 0.15}
      - claim: Topics and words together beat either
        a: {line: LDA, metric: combined_error}
        b: {line: LDA, metric: [error, unigram_error], best: metric}
