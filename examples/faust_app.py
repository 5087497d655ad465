"""A Faust app that runs Touchline, and an agent of its own that reads the attributions.

Set TOUCHLINE_KAFKA and TOUCHLINE_REDIS, then: python examples/faust_app.py worker --without-web
"""

import faust

from touchline.streamer.faust import attach
from touchline.streamer.settings import load_settings

settings = load_settings()
app = faust.App(
    f"{settings.namespace}-shop",
    broker=[f"kafka://{server}" for server in settings.kafka.split(",")],
    store="memory://",
    broker_session_timeout=10,  # after a crash, Faust waits this long before it starts anything
)
feed = attach(app, settings)


@app.agent(feed.attributions)
async def announce(attributions):
    async for journey in attributions:
        if journey is None:  # its user was erased
            continue
        if journey["status"] == "converted":
            path = " > ".join(touch["channel"] for touch in journey["touches"])
            print(f"{journey['user_id']} converted after: {path}")


if __name__ == "__main__":
    app.main()
