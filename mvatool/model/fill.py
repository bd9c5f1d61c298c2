"""Stand-ins for missing values."""

from dataclasses import dataclass

import numpy as np

from mvatool.events import Array
from mvatool.model.combinations import Select
from mvatool.model.predictor import Predictor, require_array


@dataclass(frozen=True, eq=False)
class Fill(Predictor):
    """The inputs with missing values replaced, then a 0 or 1 for each `flagged` one: was it?"""

    value: Array  # (inputs,) float32
    flagged: Array  # int32

    def predict(self, x: Array) -> Array:
        missing = np.isnan(x)
        filled = np.where(missing, self.value[:, None], x) if missing.any() else x
        return np.vstack([filled, missing[self.flagged]]) if len(self.flagged) else filled

    def outputs(self, inputs: int) -> int:
        require_array(self.value, np.float32, (inputs,), "value")
        return inputs + Select(self.flagged).outputs(inputs)
