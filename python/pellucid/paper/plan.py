"""Which cases the paper's tables and figures need."""

from dataclasses import dataclass
from itertools import product

TASKS = {"gaussian": "Gaussian blur", "motion": "Motion blur", "sr4": "Enlarged 4 times", "box": "Box"}
NOISY_TASKS = ("gaussian", "motion", "sr4")
ABLATION_TASKS = ("gaussian", "motion")

# "pc" is Algorithm 1 as published.
METHODS = {
    "dps": "DPS",
    "diffpir": "DiffPIR",
    "ddrm": "DDRM",
    "red-diff": "RED-Diff",
    "mgps": "MGPS",
    "daps": "DAPS",
    "pc": "VM-IMEX",
}
ABLATIONS = ("sc0", "sc", "vm0", "vm", "nc", "pc")

NOISY_ZETAS = (0, 0.01, 0.1, 1, 8, 64)
BOX_ZETAS = (0, 2, 8, 24, 64, 256)
BOX_CALLS = (25, 50, 100, 200, 400)
SAMPLE_ZETAS = (0, 8, 24, 256)
SAMPLE_SEEDS = range(5)

Settings = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Case:
    """One task and method, with the settings that differ from the method's defaults."""

    task: str
    method: str
    settings: Settings = frozenset()

    def but(self, **changes: float | str) -> "Case":
        spelled = {name: v if isinstance(v, str) else f"{v:g}" for name, v in changes.items()}
        return Case(self.task, self.method, frozenset((dict(self.settings) | spelled).items()))


def table_case(task: str, method: str, data_set: str) -> Case:
    """The methods' defaults are their settings for FFHQ. These are the differences for ImageNet."""
    case = Case(task, method)
    if data_set != "imagenet":
        return case
    if method == "mgps":
        return case.but(calls=674)
    if task == "box":
        return case
    if method == "diffpir":
        weight, zeta = {"gaussian": (8, 0.3), "motion": (8, 0.7), "sr4": (9, 0.5)}[task]
        return case.but(eta=weight, zeta=zeta)
    return case.but(zeta=0.01) if method in ABLATIONS else case


def box_case(zeta: float, *, calls: int = 100, direct: bool = False, seed: int = 0) -> Case:
    """Defaults are left unsaid, so that the figures share what trials they can."""
    case = Case("box", "pc")
    case = case.but(zeta=zeta) if zeta != BOX_ZETAS[-1] else case
    case = case.but(calls=calls) if calls != 100 else case
    case = case.but(seed=seed) if seed else case
    return case.but(direct="true") if direct else case


def noisy_case(task: str, zeta: float) -> Case:
    return Case(task, "pc") if zeta == 0.1 else Case(task, "pc").but(zeta=zeta)


def table_cases(data_set: str) -> list[Case]:
    pairs = [*product(TASKS, METHODS), *product(ABLATION_TASKS, ABLATIONS)]
    return [table_case(task, method, data_set) for task, method in pairs]


def curve_cases() -> list[Case]:
    both = (False, True)
    return [
        *(noisy_case(task, zeta) for task, zeta in product(ABLATION_TASKS, NOISY_ZETAS)),
        *(box_case(zeta, direct=direct) for zeta, direct in product(BOX_ZETAS, both)),
        *(box_case(256, calls=calls, direct=direct) for calls, direct in product(BOX_CALLS, both)),
    ]


def sample_cases() -> list[Case]:
    return [box_case(zeta, seed=seed) for zeta, seed in product(SAMPLE_ZETAS, SAMPLE_SEEDS)]


def evaluations(data_set: str, images: int, curve_images: int) -> list[list[str]]:
    """Arguments for `pellucid evaluate` that between them cover each case once."""
    limits: dict[Case, int] = {}
    for cases, limit in (
        (table_cases(data_set), images),
        (curve_cases(), min(images, curve_images)),
        (sample_cases(), 1),
    ):
        for case in cases:
            limits.setdefault(case, limit)

    # Cases that differ only in their method, or else in their last setting, go in one command.
    groups: dict[tuple[str, ...], list[str]] = {}
    for case, limit in limits.items():
        words = ["--limit", str(limit), "--task", case.task]
        if case.settings:
            *fixed, (name, value) = sorted(case.settings)
            words += ["--method", case.method, *(f"--sweep={n}={v}" for n, v in fixed), f"--sweep={name}="]
        else:
            words, value = [*words, "--method="], case.method
        groups.setdefault(tuple(words), []).append(value)
    return [[*words[:-1], words[-1] + ",".join(values)] for words, values in groups.items()]
