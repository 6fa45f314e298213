"""Write the quarterly US series that statsmodels ships: `python -m lagwise.demo > macro.csv`."""

import sys

import numpy as np
import pandas as pd


def us_macro() -> pd.DataFrame:
    """US growth, prices and rates, 1959 to 2009, from FRED and the Bureau of Labor Statistics."""
    from statsmodels.datasets import macrodata

    raw = macrodata.load_pandas().data
    growth = 400 * np.log(raw[["realcons", "realinv", "realdpi"]]).diff()
    table = pd.DataFrame(
        {
            "quarter": pd.period_range("1959Q1", periods=len(raw), freq="Q").to_timestamp(),
            "consumption_growth": growth["realcons"],
            "investment_growth": growth["realinv"],
            "income_growth": growth["realdpi"],
            "unemployment": raw["unemp"],
            "inflation": raw["infl"],
            "interest_rate": raw["tbilrate"],
        }
    )
    return table.iloc[1:].rename(columns={"quarter": "date"}).reset_index(drop=True)


if __name__ == "__main__":
    us_macro().to_csv(sys.stdout, index=False, float_format="%.4f")
