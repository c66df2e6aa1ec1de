"""The settings of Sphinx. The source folder is the repository's root, so links work in both."""

import subprocess
from pathlib import Path

import strida

ROOT = Path(__file__).resolve().parents[1]

project = "strida"
release = strida.__version__
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = ["build*", ".*"]
extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "code"

autodoc_default_options = {"members": True}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
# The unions of array types would bury the signatures, and the docstrings say what each takes.
autodoc_typehints = "none"

subprocess.run(["doxygen", "docs/reference/Doxyfile"], cwd=ROOT, check=True)
breathe_projects = {"strida": ROOT / "build/doxygen"}
breathe_default_project = "strida"
breathe_default_members = ("members", "undoc-members")
breathe_domain_by_extension = {"h": "c", "hpp": "cpp"}
