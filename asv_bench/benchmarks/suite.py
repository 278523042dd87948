"""What asv tracks: time, peak memory and quality of pyml on every workload."""

import contextlib

from .operations import FORMS, OPERATIONS, SHAPES, sample
from .races import RACES


class Workloads:
    params = (list(RACES),)
    param_names = ("workload",)
    timeout = 900

    def setup_cache(self) -> None:
        """Make the data first, so that making them never counts as a benchmark's memory."""
        for race in RACES.values():
            with contextlib.suppress(NotImplementedError):
                race.load()

    def setup(self, name: str) -> None:
        self.data = RACES[name].load()
        self.call = RACES[name].pyml(*self.data)

    def time_call(self, name: str) -> None:
        self.call()

    def peakmem_call(self, name: str) -> None:
        self.call()

    def track_quality(self, name: str) -> float:
        """Lower is better."""
        return RACES[name].quality(self.call(), *self.data)


class Flaws:
    """What a map's quality figure cannot see."""

    params = ([name for name, race in RACES.items() if race.reference], ["tears", "stretched"])
    param_names = ("workload", "flaw")
    timeout = 900

    def setup(self, name: str, flaw: str) -> None:
        self.data = RACES[name].load()

    def track_flaw(self, name: str, flaw: str) -> float:
        race = RACES[name]
        return race.flaws(race.pyml(*self.data)(), *self.data)[flaw]


class Operations:
    params = (list(OPERATIONS), list(SHAPES), list(FORMS))
    param_names = ("operation", "shape", "form")
    timeout = 300

    def setup(self, name: str, shape: str, form: str) -> None:
        operation = OPERATIONS[name]
        if shape not in operation.shapes or form not in operation.forms:
            raise NotImplementedError  # asv skips the case
        self.call = operation.entrants["pyml"](sample(shape, form))

    def time_call(self, name: str, shape: str, form: str) -> None:
        self.call()
