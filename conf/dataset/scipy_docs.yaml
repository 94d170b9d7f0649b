name: scipy_docs
