"""Sphinx's settings for ``make reference``."""

project = "torchtopics"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
html_show_copyright = False
strip_signature_backslash = True  # or else alpha_ would show as alpha
