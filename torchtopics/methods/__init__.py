"""The methods of inference, each one small object. They know no texts, files or estimators."""
