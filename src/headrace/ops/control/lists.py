import dataclasses


@dataclasses.dataclass
class TracedList:
    x: int
