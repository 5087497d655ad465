"""The learned models that are trained, saved and served together. Importing this is cheap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from touchline.models.atomic import replacing_files
from touchline.models.catalog import LEARNED_MODELS, custom_model
from touchline.models.checks import blaming, checked_shares
from touchline.models.errors import TouchlineError
from touchline.models.interface import Model
from touchline.models.journeys import Floats, Journeys
from touchline.models.model_files import MANIFEST, WEIGHTS_SUFFIX, ModelFiles, damaged

if TYPE_CHECKING:
    from touchline.models.darnn.model import Darnn
    from touchline.models.incremental.effects import Effects
    from touchline.models.incremental.model import Incremental


@dataclass(frozen=True)
class Scores:
    credits: dict[str, Floats]  # for each model, one share a touch
    probability: Floats  # of converting, one a journey


class ModelBundle:
    """DARNN, `incremental` and any custom models. `models` holds them all by name."""

    def __init__(
        self,
        darnn: Darnn,
        incremental: Incremental,
        features: tuple[str, ...],
        metadata: dict[str, Any],
        custom: Sequence[Model] = (),
    ) -> None:
        self.darnn, self.incremental, self.custom = darnn, incremental, custom
        self.models = {model.name: model for model in (darnn, incremental, *custom)}
        self.features = features
        self.metadata = metadata
        saved = {name: model.saved() for name, model in self.models.items()}
        self._files = ModelFiles(saved, features, metadata)

    @property
    def version(self) -> str:
        return self._files.version

    @property
    def effects(self) -> Effects | None:
        """What a summary needs beside the totals."""
        return self.incremental.effects

    def score(self, journeys: Journeys) -> Scores:
        """Only the credits of conversions count. Raises if one of `features` is missing."""
        attention, probability = self.darnn.predict(journeys)  # one pass gives both
        credits = {self.darnn.name: attention}
        for model in (self.incremental, *self.custom):
            with blaming(model.name, "credit some journeys"):
                credits[model.name] = checked_shares(
                    model.name, model.credit(journeys), journeys, model.has_baseline
                )
        return Scores(credits, probability)

    def probability(self, journeys: Journeys) -> Floats:
        """The `probability` of `score`, without the credit."""
        return self.darnn.predict(journeys).probability

    def count_unknown(self, journeys: Journeys) -> dict[str, int]:
        """For each field, how many touches have a value that training did not meet."""
        vocabulary = self.darnn.vocabulary
        fields = ("channel", "campaign", *vocabulary.features)
        return dict(zip(fields, vocabulary.count_unknown(journeys), strict=True))

    def to_files(self) -> dict[str, bytes]:
        return self._files.encode()

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], device: str = "auto") -> Self:
        """Raises TouchlineError for a damaged or newer model, or a device that is not there."""
        decoded = ModelFiles.decode(files)
        others = sorted(decoded.models.keys() - set(LEARNED_MODELS))
        custom_types = list(map(custom_model, others))
        if missing := [name for name in LEARNED_MODELS if name not in decoded.models]:
            raise damaged(f"it has no {missing[0]}")

        from touchline.models.darnn.model import Darnn  # torch takes seconds to import
        from touchline.models.incremental.model import Incremental

        try:
            darnn = Darnn.restore(decoded.models[Darnn.name], device)
            incremental = Incremental.restore(decoded.models[Incremental.name], device)
        except (ValueError, KeyError, TypeError) as error:
            raise damaged(f"{MANIFEST} does not describe its weights") from error
        custom = []
        for each in custom_types:
            with blaming(each.name, "be restored"):
                custom.append(each.restore(decoded.models[each.name], device))
        bundle = cls(darnn, incremental, decoded.features, decoded.metadata, custom)
        bundle._files = decoded  # so that it keeps its version, however its models save now
        return bundle

    def save(self, directory: str | Path) -> None:
        """Create the folder if needed, and replace a model that is already in it."""
        folder, files = Path(directory), self.to_files()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with replacing_files(folder) as unfinished:
                for name, content in files.items():
                    (unfinished / name).write_bytes(content)
        except OSError as error:
            raise TouchlineError(
                f"Cannot save the model in {folder}: {error.strerror}. Choose a writable folder."
            ) from error

    @classmethod
    def load(cls, directory: str | Path, device: str = "auto") -> Self:
        """As `from_files`, and raises TouchlineError if the folder holds no model."""
        folder = Path(directory)
        try:
            paths = [folder / MANIFEST, *folder.glob(f"*{WEIGHTS_SUFFIX}")]
            files = {path.name: path.read_bytes() for path in paths}
        except OSError as error:
            raise TouchlineError(
                f"Cannot read a model in {folder} ({error.filename}: {error.strerror}). "
                "Give the folder that `touchline train --out` wrote."
            ) from error
        return cls.from_files(files, device)
