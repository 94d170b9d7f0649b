"""The tensor code. It knows no texts, tables or estimators, and loads neither pandas nor scikit-learn."""
