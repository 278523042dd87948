"""Sphinx settings. `make docs` builds the manual into build/docs."""

import pyml

project = "pyml"
release = pyml.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["_templates"]
default_role = "literal"
myst_heading_anchors = 2

autodoc_typehints = "none"
autodoc_member_order = "groupwise"
napoleon_use_ivar = True

html_theme = "furo"
html_title = f"pyml {release}"
html_show_copyright = False
