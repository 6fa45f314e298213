"""The tables and figures of a section on what the interest rate does to output and prices.

python examples/policy_rate.py QUARTERLY.csv FOLDER

The file has the columns date, drgnp (growth of output), irate and infl.
"""

import sys

import lagwise

result = lagwise.discover(sys.argv[1], "granger")
order, hold = ["drgnp", "infl", "irate"], {"irate": 3.0}
found = lagwise.effects(result, steps=16, order=order, size="sd", hold=hold)
found.save(sys.argv[2])
for kind in ("responses", "shares", "spectrum", "what_if"):
    found.plot(kind).savefig(f"{sys.argv[2]}/{kind}.pdf")
for name in ("coefficients", "lag_selection", "residual_checks"):
    result.details[name].to_latex(f"{sys.argv[2]}/{name}.tex", index=False, escape=True, na_rep="")
