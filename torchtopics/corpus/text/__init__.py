"""From a text to its terms: settings, tokenizers, stop lists, phrases and counting."""
