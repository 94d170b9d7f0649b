parts:
  clustering:
    title: "Clustering, five models"
    grid:
      task: clustering
      task.seed: 0
      dataset: [reuters, tdt2]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01}
      PLSA: {model: plsa}
      SAM: {model: sam}
      NMF: {model: nmf, max_iter: 100}
      Variational LDA: {model: lda_variational, max_iter: 15}
    y: nmi
    baselines: kmeans_nmi
    findings:
      - claim: SAM clusters better than LDA (our question)
        a: {line: SAM}
        b: {line: LDA}

  classification:
    title: "Classification with 1% labelled, five models"
    grid:
      task: classification
      task.tune_on_test: true
      task.features: [[topics, unigram]]
      dataset: [reuters, tdt2]
      n_topics: 100
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01}
      PLSA: {model: plsa}
      SAM: {model: sam}
      NMF: {model: nmf, max_iter: 100}
      Variational LDA: {model: lda_variational, max_iter: 15}
    y: error
    baselines: unigram_error
    findings:
      - claim: SAM classifies better than LDA (our question)
        a: {line: SAM}
        b: {line: LDA}

  retrieval:
    title: "Retrieval, five models (Wilcoxon tests paired by query)"
    grid:
      task: retrieval
      dataset: [cranfield, med, cacm, vaswani]
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.5, beta: 0.01}
      PLSA: {model: plsa}
      SAM: {model: sam}
      NMF: {model: nmf, max_iter: 100}
      Variational LDA: {model: lda_variational, max_iter: 15}
    measure: queries
    y: map
    baselines: [baseline_map, bm25_map]
    findings:
      - claim: PLSA and LDA retrieve equally well
        a: {line: PLSA, metric: average_precision}
        b: {line: LDA, metric: average_precision}
        expect: level
        wilcoxon: true
      - claim: SAM and LDA retrieve equally well (our question)
        a: {line: SAM, metric: average_precision}
        b: {line: LDA, metric: average_precision}
        expect: level
        wilcoxon: true
      - claim: NMF and LDA retrieve equally well (our question)
        a: {line: NMF, metric: average_precision}
        b: {line: LDA, metric: average_precision}
        expect: level
        wilcoxon: true
      - claim: Variational LDA and LDA retrieve equally well (our question)
        a: {line: Variational LDA, metric: average_precision}
        b: {line: LDA, metric: average_precision}
        expect: level
        wilcoxon: true
