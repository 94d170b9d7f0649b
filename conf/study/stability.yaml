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
