"""The fitted sampler of src/samplers/fitted.c, written so that gradients reach its coefficients.

From x = x_previous = z = pull(guess, 0.3), each step computes

    r = x + keep (z - x) + momentum (x - x_previous) + noise tau xi
    z = pull(r, omega)
    x = D(z, tau)

Each coefficient (the logarithm, for tau and omega) is linear in the features of the problem.
"""

import json
import math

import torch
from network import TAU_MAX, TAU_MIN, Weights, denoise
from pictures import noise_like
from problems import SIGMA_MAX, SIGMA_MIN, Problems
from torch import Tensor

COEFFICIENTS = ("log_tau", "log_omega", "keep", "momentum", "noise")
STRENGTH_MIN = 1e-4
LONGEST = 6

# One schedule for each kind of problem and number of calls, and how many problems of a batch train it.
# The first of each kind is the default.
SCHEDULES = {
    ("blur", 6): 12,
    ("blur", 4): 2,
    ("blur", 3): 1,
    ("blur", 2): 1,
    ("blur", 1): 1,
    ("mask", 6): 4,
    ("mask", 3): 1,
    ("mask", 1): 1,
}


def features(problems: Problems) -> Tensor:
    """[n, 3]: 1, the noise level and the operator's strength, centred on a typical problem."""
    noise = (problems.sigma.clamp(SIGMA_MIN, SIGMA_MAX) / 0.05).log() / 2
    strength = (problems.strength().clamp(STRENGTH_MIN, 1) / 0.02).log() / 2
    return torch.stack([torch.ones_like(noise), noise, strength], 1).flatten(1)


def initial_table() -> Tensor:
    """[schedule, step, coefficient, feature]. The steps past a schedule's length are unused."""
    table = torch.zeros(len(SCHEDULES), LONGEST, len(COEFFICIENTS), 3)
    for steps, (kind, calls) in zip(table, SCHEDULES, strict=True):
        progress = (torch.arange(calls) + 0.5) / calls
        steps[:calls, 0, 0] = math.log(0.4) + progress * math.log(0.04 / 0.4)
        steps[:calls, 0, 1] = 0.6 * progress
        steps[:calls, 1] = 2 * steps[:calls, 0]
        steps[:calls, 1, 0] += math.log(6)
        steps[:calls, 4, 0] = 0.5 * (kind == "mask")
    return table


def to_text(table: Tensor) -> str:
    schedules: dict[str, list[object]] = {"blur": [], "mask": []}
    for steps, (kind, calls) in zip(table.detach().double().round(decimals=4), SCHEDULES, strict=True):
        schedules[kind].append([dict(zip(COEFFICIENTS, step, strict=True)) for step in steps[:calls].tolist()])
    return json.dumps(schedules, separators=(",", ":"), allow_nan=False)


def from_text(text: str) -> Tensor:
    stored = {(kind, len(steps)): steps for kind, schedules in json.loads(text).items() for steps in schedules}
    table = initial_table()
    for steps, key in zip(table, SCHEDULES, strict=True):
        if key in stored:
            steps[: key[1]] = torch.tensor([[step[name] for name in COEFFICIENTS] for step in stored[key]])
    return table


def sample(weights: Weights, tables: Tensor, calls: list[int], problems: Problems) -> Tensor:
    """Restore problem i with the first calls[i] steps of tables[i].

    `calls` must not increase: the problems still at work are then the first rows of the batch.
    """
    coefficients = torch.einsum("nscf,nf->scn", tables, features(problems))[..., None, None, None]
    x = previous = z = problems.pull(problems.guess, 0.3, problems.guess)
    finished: list[Tensor] = []
    for step in range(calls[0]):
        n = sum(count > step for count in calls)
        if n < len(x):
            finished.insert(0, x[n:])
            x, previous, z, problems = x[:n], previous[:n], z[:n], problems[:n]
        log_tau, log_omega, keep, momentum, noise = coefficients[step, :, :n]
        tau = log_tau.exp().clamp(TAU_MIN, TAU_MAX)
        xi = problems.masked * noise_like(x, problems.grey)  # For blur, the fit takes the noise to nothing.
        r = x + keep * (z - x) + momentum * (x - previous) + noise * tau * xi
        z = problems.pull(r, log_omega.exp(), z)
        previous, x = x, denoise(weights, z, tau.flatten())
    return torch.cat([x, *finished])
