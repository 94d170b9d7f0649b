"""From an algorithm, a corpus and the runtime settings to a result. It knows no estimator."""
