parts:
  clustering:
    title: "Clustering over ten starts (Lu et al., Table 2)"
    grid:
      task: clustering
      task.seed: 0
      dataset: [reuters, tdt2]
      seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    y: nmi
    baselines: kmeans_nmi
    findings:
      - claim: PLSA varies more between starts than LDA
        a: {line: PLSA}
        b: {line: LDA}
        expect: more_variable
      - claim: k-means clusters better than both
        a: {metric: kmeans_nmi}
        b: {best: line}

  voted:
    title: "Clustering over ten seeds, with a vote (not in the paper)"
    grid:
      task: clustering
      task.seed: 0
      dataset: [reuters, tdt2]
      seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01, model.n_samples: 1}
      Voted LDA: {model: lda, alpha: 0.1, beta: 0.01, model.n_samples: 1, n_starts: auto}
      PLSA: {model: plsa}
      Voted PLSA: {model: plsa, n_starts: auto}
    y: nmi
    findings:
      - claim: LDA varies more from a single start than from a vote
        a: {line: LDA}
        b: {line: Voted LDA}
        expect: more_variable
      - claim: A vote makes LDA cluster better
        a: {line: Voted LDA}
        b: {line: LDA}
      - claim: PLSA varies more from a single start than from a vote
        a: {line: PLSA}
        b: {line: Voted PLSA}
        expect: more_variable
      - claim: A vote makes PLSA cluster better
        a: {line: Voted PLSA}
        b: {line: PLSA}

  retrieval:
    title: "Retrieval over three starts (Lu et al., Table 4)"
    grid:
      task: retrieval
      dataset: [cranfield, med, cacm, vaswani]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.5, beta: 0.01, model.n_samples: 1}
      PLSA: {model: plsa}
    y: map
    baselines: baseline_map
    findings:
      - claim: The start hardly matters to retrieval with LDA
        a: {line: LDA}
        expect: steady
      - claim: The start hardly matters to retrieval with PLSA
        a: {line: PLSA}
        expect: steady
