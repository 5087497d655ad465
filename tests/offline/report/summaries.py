"""A summary with one channel in each state that an output must tell apart."""

from touchline.streamer.totals.figures import returns
from touchline.streamer.totals.verdicts import judge

# Each spends 100: touches, evidence, kind, and the return with its interval.
CHANNELS = {
    "social": (9, "experiment", "prospecting", 3.0, (2.5, 3.5)),
    "search": (8, "timing", "prospecting", 1.5, (1.2, 1.8)),
    "tv": (0, "spend", "awareness", 0.4, (0.1, 0.8)),
    "coupons": (7, "prior", "harvesting", 9.0, (5.0, 12.0)),
}


def judged_summary(margin=1, channels=CHANNELS, unscored=0):
    """`podcast` is new to the model and has only spend, and `direct` is unpaid."""

    def row(touches, spend, value, **described):
        seen, caused = returns(touches, 40.0 * touches, spend), returns(value / 10, value, spend)
        models = {"last_touch": seen, "incremental": caused | described}
        return {"touches": touches, "spend": spend, "models": models}

    rows = {}
    for name, (touches, evidence, kind, roas, ends) in channels.items():
        sizes = {"conversions": 10, "value": 100, "roas": 1}
        intervals = {measure: [end * size for end in ends] for measure, size in sizes.items()}
        rows[name] = row(
            touches, 100, 100 * roas, evidence=evidence, kind=kind, intervals=intervals
        )
    rows["podcast"] = row(0, 50, 0, evidence="prior", kind=None)
    rows["direct"] = row(5, 0, 0, evidence="prior", kind="unpaid")
    rows["(baseline)"] = row(0, 0, 500)
    if unscored:
        rows["(unscored)"] = row(0, 0, unscored)
    judge(rows, margin, is_valued=True)
    return {
        **{"events": {}, "journeys": {"converted": 189}, "conversions": 189, "value": 1890},
        **{"markov_order": 1, "margin": margin, "channels": rows},
        "next_test": {"channel": "coupons", "evidence": "prior", "spend": 100},
    }
