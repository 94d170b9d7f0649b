parts:
  npmi:
    title: "Coherence of top words, a proxy for the raters' judgments (Reisinger et al.)"
    grid:
      task: topics
      task.held_out: 0
      dataset: [news_different, news_similar, news_same]
      n_topics: 50
      seed: [0, 1, 2]
    lines:
      LDA: {model: lda, alpha: 0.1, beta: 0.01}
      movMF: {model: movmf}
      Positive SAM: {model: sam_positive}
      SAM: {model: sam}
    y: npmi
    findings:
      - claim: SAM's topics are more coherent than LDA's, by NPMI
        a: {line: SAM}
        b: {line: LDA}
