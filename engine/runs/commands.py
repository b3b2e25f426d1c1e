"""What a viewer can tell a live engine to do."""

from typing import Annotated

import msgspec


class _Command(msgspec.Struct, frozen=True, tag_field="command", tag=True):
    pass


class Pause(_Command, frozen=True):
    pass


class Continue(_Command, frozen=True):
    pass


class Save(_Command, frozen=True):
    pass


class Validate(_Command, frozen=True):
    pass


class ScaleLearningRate(_Command, frozen=True):
    """Multiply the rest of the schedule by `factor`."""

    factor: Annotated[float, msgspec.Meta(gt=0, le=1e12)]


class Stop(_Command, frozen=True):
    pass


Command = Pause | Continue | Save | Validate | ScaleLearningRate | Stop
