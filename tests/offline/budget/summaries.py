"""Small summaries with response curves."""


def channel(spend, roas, elasticity=0.6, *, doubt=(0.8, 1.2), flat_fee=False, **changes):
    """`doubt` gives the ends of the interval as multiples of the estimate."""
    value = spend * roas
    figures = {
        "conversions": value / 10,
        "value": value,
        "roas": roas,
        "evidence": "spend",
        "intervals": {
            "conversions": [value / 10 * end for end in doubt],
            "value": [value * end for end in doubt],
        },
        "response": {
            "elasticity": elasticity,
            "elasticity_interval": [elasticity, elasticity],
            "flat_fee": flat_fee,
        },
    }
    return {"spend": spend, "models": {"incremental": figures | changes}}


def figures(row):
    return row["models"]["incremental"]


def summary_of(channels, **changes):
    return {"days": {"count": 100}, "margin": 1, "next_test": None, "channels": channels} | changes
