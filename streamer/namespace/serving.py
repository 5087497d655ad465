"""A worker's model: the newest in the registry that it can use."""

import logging

from touchline.models.bundle import ModelBundle
from touchline.models.errors import TouchlineError
from touchline.streamer.namespace.registry import Registry, require_features
from touchline.streamer.settings import Settings
from touchline.streamer.stores.base import StoreUnavailable

log = logging.getLogger(__name__)


class ServingModel:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry = registry
        self._settings = settings
        self._mark: bytes | None = None
        self._model: ModelBundle | None = None
        self.refusal: str | None = None

    def current(self) -> ModelBundle | None:
        """Ask the registry, and switch if it has changed."""
        mark = self._registry.mark()
        if mark != self._mark:
            usable = filter(None, map(self._usable, self._registry.history()))
            self._model, self._mark = next(usable, self._model), mark
        return self._model

    def _usable(self, version: str) -> ModelBundle | None:
        if self._model is not None and self._model.version == version:
            return self._model
        try:
            model = ModelBundle.from_files(self._registry.files(version), self._settings.device)
            require_features(model.features, self._settings.features)
        except StoreUnavailable:
            raise
        except TouchlineError as error:
            self.refusal = f"model {version} is refused: {error}"
            log.error(self.refusal)
            return None
        log.info("scoring with model %s", version)
        return model
