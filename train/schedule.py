"""The fitted sampler of src/samplers/fast.c, written so that gradients reach its coefficients.

From x = x_previous = z = pull(guess, 0.3), each step computes

    r = x + keep (z - x) + momentum (x - x_previous) + noise tau xi
    z = pull(r, omega)
    x = D(z, tau)

Each coefficient (the logarithm, for tau and omega) is linear in the features of the problem. The early steps call the
draft network, if there is one.
"""

import json
import math

import torch
from network import TAU_MAX, TAU_MIN, Weights, denoise, part
from pictures import noise_like
from problems import SIGMA_MAX, SIGMA_MIN, Problems
from torch import Tensor

COEFFICIENTS = ("log_tau", "log_omega", "keep", "momentum", "noise")
STRENGTH_MIN = 1e-4
LONGEST = 6
FEATURES = 5
MARGIN_ITERATIONS = 2  # In each solve, and twice as many in the first: the library's, at low noise.

# One schedule for each kind of problem and number of calls, and how many problems of a batch train it.
# The first of each kind is the default.
SCHEDULES = {
    ("blur", 6): 24,
    ("blur", 4): 8,
    ("blur", 3): 2,
    ("blur", 2): 1,
    ("blur", 1): 1,
    ("mask", 6): 6,
    ("mask", 3): 1,
    ("mask", 1): 1,
}


def drafts_of(calls: int) -> int:
    return calls // 2


def features(problems: Problems) -> Tensor:
    """[n, FEATURES, 1, 1], centred on a typical problem."""
    noise = (problems.sigma.clamp(SIGMA_MIN, SIGMA_MAX) / 0.05).log() / 2
    strength = (problems.strength().clamp(STRENGTH_MIN, 1) / 0.02).log() / 2
    return torch.cat([torch.ones_like(noise), noise, strength, problems.misfit.tanh(), problems.correlation], 1)


def initial_table() -> Tensor:
    """[schedule, step, coefficient, feature]. The steps past a schedule's length are unused."""
    table = torch.zeros(len(SCHEDULES), LONGEST, len(COEFFICIENTS), FEATURES)
    for steps, (kind, calls) in zip(table, SCHEDULES, strict=True):
        progress = (torch.arange(calls) + 0.5) / calls
        steps[:calls, 0, 0] = math.log(0.4) + progress * math.log(0.04 / 0.4)
        steps[:calls, 0, 1] = 0.6 * progress
        steps[:calls, 1] = 2 * steps[:calls, 0]
        steps[:calls, 1, 0] += math.log(6)
        steps[:calls, 4, 0] = 0.5 * (kind == "mask")
    return table


def to_text(table: Tensor, drafting: bool) -> str:
    schedules: dict[str, list[object]] = {"blur": [], "mask": []}
    for rows, (kind, calls) in zip(table.detach().double().round(decimals=4), SCHEDULES, strict=True):
        steps = [dict(zip(COEFFICIENTS, step, strict=True)) for step in rows[:calls].tolist()]
        schedules[kind].append([step | {"draft": drafting and i < drafts_of(calls)} for i, step in enumerate(steps)])
    return json.dumps(schedules, separators=(",", ":"), allow_nan=False)


def from_text(text: str) -> Tensor:
    stored = {(kind, len(steps)): steps for kind, schedules in json.loads(text).items() for steps in schedules}
    table = initial_table()
    for steps, key in zip(table, SCHEDULES, strict=True):
        if key in stored:
            given = torch.tensor([[step[name] for name in COEFFICIENTS] for step in stored[key]])
            steps[: key[1], :, : given.shape[2]] = given
    return table


def sample(weights: Weights, tables: Tensor, calls: list[int], problems: Problems) -> Tensor:
    """Restore problem i with the first calls[i] steps of tables[i].

    `calls` must not increase: the problems still at work, and those still drafting, are then the first rows.
    """
    f, draft = features(problems), part(weights, "draft")
    coefficients = torch.einsum("nscf,nf->scn", tables, f.flatten(1))[..., None, None, None]
    one, noise, strength, misfit, _ = f.chunk(FEATURES, 1)
    job = {"masked": problems.masked, "linear": problems.linear, "noise": noise, "strength": strength}
    hint = problems.hint.telling(restoring=one, misfit=misfit, **job)

    x, y = problems.pull(problems.guess, 0.3, problems.with_margin(), 2 * MARGIN_ITERATIONS)
    previous = z = x
    finished: list[Tensor] = []
    for step in range(calls[0]):
        n, going_on = (sum(count > step + i for count in calls) for i in (0, 1))
        if n < len(x):
            finished.insert(0, x[n:])
            x, previous, z, y, problems = x[:n], previous[:n], z[:n], y[:n], problems[:n]
        log_tau, log_omega, keep, momentum, fresh = coefficients[step, :, :n]
        tau = log_tau.exp().clamp(TAU_MIN, TAU_MAX)
        xi = problems.masked * noise_like(x, problems.grey)  # For blur, the fit takes the noise to nothing.
        r = x + keep * (z - x) + momentum * (x - previous) + fresh * tau * xi
        z, y = problems.pull(r, log_omega.exp(), problems.linearised(y, x) if step else y, MARGIN_ITERATIONS)

        told = hint[:n].telling(last=(torch.arange(n) >= going_on).view(n, 1, 1, 1))
        drafting = sum(drafts_of(count) > step for count in calls) if draft else 0
        shares = ((draft, slice(0, drafting)), (weights, slice(drafting, n)))
        answers = [denoise(w, z[s], tau[s].flatten(), told[s]) for w, s in shares if s.start < s.stop]
        previous, x = x, torch.cat(answers)
    return torch.cat([x, *finished])
