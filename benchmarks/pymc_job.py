# mypy: ignore-errors
"""Fits PyMC-Marketing, in its own environment, to the task that pymc_peer writes to its input."""

import io
import json
import sys

import pandas as pd
from pymc.dims import Normal
from pymc_marketing.mmm import GeometricAdstock, LogisticSaturation
from pymc_marketing.mmm.multidimensional import MMM

task = json.load(sys.stdin)
daily = pd.read_csv(io.StringIO(task["daily"]), parse_dates=["date"])
inputs, orders = daily.drop(columns="orders"), daily["orders"].astype(float)

model = MMM(
    date_column="date",
    channel_columns=task["channels"],
    control_columns=task["controls"],
    target_column="orders",
    adstock=GeometricAdstock(l_max=21),
    saturation=LogisticSaturation(),
    yearly_seasonality=1,
)
model.build_model(inputs, orders)
model.add_original_scale_contribution_variable(["channel_contribution"])
if task["lift_tests"]:
    # The tests' noise is normal. The default, a gamma, cannot take a result of zero.
    model.add_lift_test_measurements(pd.DataFrame(task["lift_tests"]), dist=Normal)
model.fit(
    inputs,
    orders,
    nuts_sampler="nutpie",
    chains=4,  # they mix slowly where a saturated channel can stand in for the intercept
    tune=500,
    draws=1000,
    target_accept=0.9,
    nuts_sampler_kwargs={"cores": 1},
    random_seed=0,
    progressbar=False,
)
caused = model.idata.posterior["channel_contribution_original_scale"].sum("date")
print(json.dumps(caused.mean(("chain", "draw")).to_series().to_dict()))
