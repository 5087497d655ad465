"""The columns of a turn's users, and of the versions of their events."""

# A user.
PART = 0  # the place of their partition among the turn's
USER_ID, RARE = 1, 2  # texts: the id, and the packed state that few users have
PLAIN_FROM = 3  # a touch from this time on bears on no order, link or erasure
OLD_START, OLD_STOP, NEW_START, NEW_STOP = range(4, 8)  # their rows as stored, and as of now
OLD_CLOCK = 8  # their stored journeys that ended before it are counted as timed out
IS_STORED = 9
IS_UNUSUAL = 10  # whether their records are taken one by one
IS_ERASED = 11  # whether this is what they had when they were erased
LAYER = 12  # which of its owner's conversions it has: see `layers`
OWNER = 13  # the user whose layer it is, or else itself
SCOPE = 14  # the code of the name under which its totals are kept; 0 for the default
USER_WIDTH = 15

# A version is a user's events at some moment. A glance is one in the middle of the turn.
USER, START, STOP, CLOCK, STAGE, FIRST_JOURNEY = range(6)
VERSION_WIDTH = 6
OLD, GLANCE, NEW = range(3)
