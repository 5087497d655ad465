"""What the page's terms mean, for a reader who is new to them."""

MODELS = {
    "first_touch": "gives all the credit to a buyer's first touch",
    "last_touch": "gives all the credit to a buyer's last touch",
    "last_non_direct": "gives all the credit to the last touch that was not a direct visit",
    "linear": "splits the credit evenly over a buyer's touches",
    "position": "gives most of the credit to the first and the last touch",
    "time_decay": "gives more of the credit to recent touches",
    "markov": "credits a channel by the conversions whose route would break without it",
    "shapley": "credits a channel by what it adds to each mix of the others",
    "darnn": "credits the touches that best help a neural network to predict a conversion",
    "incremental": "credits a channel only with what it caused, seen or unseen",
}
OTHER_MODEL = "is a custom model, or one that is here for comparison"

# From the firmest down: its short name, and what it is.
EVIDENCE = {
    "experiment": ("experiment", "an experiment, the firmest evidence"),
    "spend": ("spend changes", "how sales moved with daily spend, which can mislead"),
    "timing": ("timing", "how soon sales followed the ads, which is weak evidence"),
    "prior": ("assumed", "an assumption about what is usual for that kind of ad"),
}

# Each has a sign as well as a colour.
STANDINGS = {
    "pays_back": "▲ pays back",
    "unclear": "◆ unclear",
    "loses": "▼ loses",
    "thin": "○ too little data",
    "prior": "○ assumed",
    "unjudged": "○ cannot be judged",
}
UNPAID = "unpaid, so not estimated"

NOT_CHANNELS = {
    "(baseline)": "would have happened without the ads",
    "(unattributed)": "had no touch to credit",
    "(unscored)": "came before the model was active",
}


def meaning(model: str) -> str:
    return MODELS.get(model, OTHER_MODEL)
