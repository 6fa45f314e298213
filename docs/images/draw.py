"""Redraw the worked studies' pictures by running their pages: `python docs/images/draw.py`."""

import re
from contextlib import chdir
from pathlib import Path

import matplotlib

HERE = Path(__file__).resolve().parent

with chdir(HERE), matplotlib.rc_context({"savefig.dpi": 110}):
    for name in ("economics", "environment", "neuroscience"):
        page = (HERE.parent / f"{name}.md").read_text("utf-8")
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, flags=re.M | re.S)), {})
