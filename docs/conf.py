"""Sphinx's settings for `make docs`.

The source folder is the repository, so that one link works both there and on the site.
"""

import re

import lagwise
from lagwise.method.base import Method
from lagwise.method.registry import METHODS
from lagwise.method.settings import inherited_settings
from lagwise.simulation import SYSTEMS

project, release = "lagwise", lagwise.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
exclude_patterns = [".*", "build", "out"]
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only: quotes are for copying

default_role = "literal"
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_attr_annotations = False
napoleon_use_param = False
napoleon_use_rtype = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"lagwise {release}"
html_copy_source = False
html_show_copyright = False


def add_navigation(app, page, source):
    """Make the sidebar from the README's table of pages: a section for each row."""
    if page != root_doc:
        return
    for caption, cell in re.findall(r"^\| (.+?) \|(.*\.md\).*)\|$", source[0], flags=re.M):
        pages = "\n".join(re.findall(r"\]\(([^)#]+)\.md\)", cell))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def list_systems(app, page, source):
    """Put each system of `simulate`, with its size and settings, in place of their marker."""
    entries = []
    for name, system in SYSTEMS.items():
        sizes = {"series": system.series, "rows": system.rows} | system.settings
        settings = ", ".join(f"{key}={value!r}" for key, value in sizes.items())
        path = f"{system.generate.__module__}.{system.generate.__name__}"
        entries.append(f"### {name}\n```{{eval-rst}}\n.. autofunction:: {path}({settings})\n")
        entries.append("   :no-index:\n```\n")
    source[0] = source[0].replace("<!-- systems -->", "".join(entries))


def list_methods(app, page, source):
    entries = "".join(f".. autoclass:: lagwise.{one.class_name}\n" for one in METHODS.values())
    source[0] = source[0].replace("<!-- methods -->", f"```{{eval-rst}}\n{entries}```")


def add_inherited_settings(app, what, name, documented, options, lines):
    """A method's page also describes the settings that its base classes document."""
    if what == "class" and issubclass(documented, Method):
        lines += [*inherited_settings(documented), ""]


def keep_colons(app, what, name, documented, options, lines):
    """Napoleon reads a type before a colon in a property's first line, so make that a comment."""
    if what == "property":
        lines[:0] = ["..", ""]


def hide_constructor(app, what, name, documented, options, signature, returns):
    """Users receive records, and never build them."""
    if what == "class" and not issubclass(documented, Method):
        return "", None


def setup(app):
    app.connect("autodoc-process-docstring", add_inherited_settings, priority=400)
    app.connect("autodoc-process-docstring", keep_colons, priority=400)
    app.connect("autodoc-process-signature", hide_constructor)
    app.connect("source-read", list_methods)
    app.connect("source-read", list_systems)
    app.connect("source-read", add_navigation)
