parts:
  error:
    title: "Three sets of newsgroups (Reisinger et al.)"
    grid:
      task: classification
      task.protocol: logistic
      task.features: [[topics, unigram]]
      dataset: [news_different, news_similar, news_same]
      n_topics: 50
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01}
      movMF: {model: movmf}
      Positive SAM: {model: sam_positive}
      SAM: {model: sam}
      SAM on tf: {model: sam, model.weighting: tf}
      SAM, learned: {model: sam, model.learn: [[alpha, xi, mean]], model.kappa: 5000, alpha: 2, max_iter: 100}
    y: error
    baselines: unigram_error
    findings:
      - claim: SAM's features beat LDA's
        a: {line: SAM}
        b: {line: LDA}
      - claim: SAM's features beat movMF's
        a: {line: SAM}
        b: {line: movMF}
      - claim: SAM's features are as good as bag-of-words
        a: {line: SAM}
        b: {metric: unigram_error}
        expect: not_worse

  combined:
    title: "SAM joined with bag-of-words (Reisinger et al.)"
    grid:
      task: classification
      task.protocol: logistic
      dataset: [news_different, news_similar, news_same]
      n_topics: 50
      seed: [0, 1, 2]
    lines:
      SAM: {model: sam}
    y: [error, combined_error]
    baselines: unigram_error
    findings:
      - claim: SAM's features add to bag-of-words
        a: {metric: combined_error}
        b: {metric: unigram_error}
