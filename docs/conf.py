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


def skip_borrowed(app, what, name, member, skip, options):
    """scikit-learn documents its own methods, with links that only resolve on its site."""
    return skip or (getattr(member, "__module__", None) or "").startswith("sklearn")


def setup(app):
    app.connect("autodoc-skip-member", skip_borrowed)
