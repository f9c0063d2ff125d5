#include "samplers/fast.h"

#include "priors/adapters/turned.h"
#include "samplers/imex.h"
#include "samplers/schedule.h"

enum { GENERAL_CALLS = 20 };

/* With so few calls an enlargement or an inexact kernel loses 0.1 dB, and an exact one two or three times as
 * much (train/calls.py). On a smaller result than this, the time saved would not be noticed. */
enum { FEW_CALLS = 4, HURRIED_PIXELS = 1000000 };

static double within_range(double tau, const pel_prior *prior)
{
    return fmin(fmax(tau, prior->tau_min), prior->tau_max);
}

/* E |A xi|^2 / |xi|^2, from one draw: an image has enough pixels. */
static double strength_of(const pel_linop *a, pel_vec x)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec probe = pel_vec_like(a->planewise ? pel_vec_plane(x, 0) : pel_vec_item(x, 0));
    const pel_vec seen = pel_linop_vec(a, a->range, probe);
    pel_vec_noise(probe, 1);
    pel_linop_forward(a, seen, probe);
    const double strength = pel_vec_dot(seen, seen) / (double)pel_vec_size(probe);
    pel_run_release(x.run, mark);
    return strength;
}

/* The rough guess, sharpened by one solve as far as a prior variance of 0.3 allows. */
static void start(pel_vec x, pel_posterior *p)
{
    pel_guess(p, x);
    pel_solver_suggest(&p->solver, x);
    const size_t usual = p->solver.max_iterations;
    p->solver.max_iterations *= p->solver.cold_factor;
    pel_solve(&p->solver, x, x, 0.3 * exp(2 * p->log_contrast));
    p->solver.max_iterations = usual;
}

static void follow(pel_vec result, pel_posterior *p, const pel_schedule *schedule, pel_hint hint)
{
    /* The two estimates trade places at each step, and the last one is to land in `result`. */
    const pel_vec other = pel_vec_like(result);
    pel_vec x = schedule->count % 2 ? other : result, previous = schedule->count % 2 ? result : other;
    start(x, p);
    pel_vec_copy(previous, x);
    const pel_vec z = pel_vec_clone(x);
    const double contrast = exp(p->log_contrast);

    for (size_t k = 0; k < schedule->count && pel_run_ok(p->run); k++) {
        const pel_schedule_step s = schedule->steps[k];
        const double tau = within_range(contrast * s.tau, p->prior);
        /* r = x + keep (z - x) + momentum (x - previous) + noise tau xi */
        pel_vec_combine3(z, 1 - s.keep + s.momentum, x, s.keep, z, -s.momentum, previous);
        if (s.noise != 0) /* The solve leaves it only where A is blind, which shows the network the holes. */
            pel_vec_add_noise(z, s.noise * tau);
        pel_solve(&p->solver, z, z, contrast * contrast * s.omega);

        const pel_vec next = previous;
        hint.traits.last = k + 1 == schedule->count;
        pel_denoise_with(p, next, z, tau, (pel_request){.draft = s.draft, .hint = &hint});
        previous = x;
        x = next;
    }
}

/* For any prior: the paper's predictor, from the measurement at a moderate level instead of from
 * pure noise. */
static void descend(pel_vec x, pel_posterior *p, size_t calls)
{

    pel_imex imex = pel_imex_plan(
        p, &(pel_sampling){.zeta = p->tuning->descent_zeta, .tau_c = PEL_AUTO, .eta = PEL_AUTO});
    const double contrast = exp(p->log_contrast);

    const double first =
        within_range(contrast * fmin(1, p->tuning->descent_per_call * (double)calls), p->prior);
    /* The last step's fresh noise is not to drown a measurement that has less. */
    const double last = within_range(contrast * fmin(fmax(p->solver.sigma / contrast, 0.01), 0.02), p->prior);
    imex.levels = pel_imex_levels(p->run, calls, first, last);
    imex.count = calls;

    const pel_vec z = pel_vec_like(x);
    start(z, p);
    pel_vec_add_noise(z, first);
    p->planned_calls -= calls; /* They were announced with the other passes', and it announces them again. */
    pel_imex_descend(x, z, p, &imex);
}

/* The longest pass that `calls` pay for, or the usual one if that is 0. Only its count, for a
 * general prior. */
static pel_schedule plan_pass(pel_posterior *p, pel_difficulty problem, size_t calls)
{
    if (p->prior->schedule)
        return pel_schedule_read(p->run, p->prior->schedule, problem, calls);
    return (pel_schedule){.count = calls && calls < GENERAL_CALLS ? calls : GENERAL_CALLS};
}

/* A posterior without a likelihood has the textbook's problem. */
static const pel_plan *plan_of(const pel_posterior *p)
{
    static const pel_plan textbook = {.scale = 1};
    return p->likelihood ? &p->likelihood->plan : &textbook;
}

static pel_hint hint_for(const pel_posterior *p, pel_difficulty problem)
{
    const pel_plan *plan = plan_of(p);
    const pel_features features = pel_features_of(problem);
    pel_hint hint = p->hint;
    hint.traits.restoring = 1;
    hint.traits.masked = problem.mask;
    hint.traits.linear = plan->light == PEL_LIGHT_LINEAR;
    hint.traits.noise = (float)features.noise;
    hint.traits.strength = (float)features.strength;
    hint.traits.scale = logf((float)plan->scale) / 2;
    hint.traits.misfit = (float)features.misfit;
    return hint;
}

static void run_pass(pel_vec x, pel_posterior *p, const pel_schedule *schedule, pel_hint hint, size_t pass)
{
    const pel_mark mark = pel_run_mark(p->run);
    const pel_prior *prior = p->prior;
    p->prior = pel_turned_prior(p->run, prior, pass);
    if (prior->schedule)
        follow(x, p, schedule, hint);
    else
        descend(x, p, schedule->count);
    p->prior = prior;
    pel_run_release(p->run, mark);
}

static size_t usual_calls(pel_posterior *p, pel_difficulty problem, pel_shape scene)
{
    const pel_plan *plan = plan_of(p);
    const bool measured =
        plan->kind == PEL_LIKELIHOOD_PHOTON || plan->points.data; /* Those are far quieter. */
    const bool easy = !measured && (plan->scale > 1 || problem.misfit > 0);
    const bool hurried = easy && p->prior->schedule && scene.h * scene.w > HURRIED_PIXELS;
    return plan_pass(p, problem, hurried ? FEW_CALLS : 0).count;
}

void pel_fast_sample(pel_vec x, pel_posterior *p, const pel_sampling *settings)
{
    const pel_plan *plan = plan_of(p);
    const pel_difficulty problem = {p->tuning->holes, p->solver.sigma / exp(p->log_contrast),
                                    strength_of(p->solver.a, x), plan->misfit,
                                    pel_noise_correlation(&plan->noise)};
    const size_t calls = settings->calls ? (size_t)settings->calls : usual_calls(p, problem, x.shape);
    p->planned_calls += calls;

    const pel_mark mark = pel_run_mark(p->run);
    double total_weight = 0;
    for (size_t pass = 0, left = calls; left > 0 && pel_run_ok(p->run); pass++) {
        const pel_schedule schedule = plan_pass(p, problem, left);
        if (schedule.count == 0)
            break;
        const pel_vec estimate = pass == 0 ? x : pel_vec_like(x);
        run_pass(estimate, p, &schedule, hint_for(p, problem), pass);
        left -= schedule.count;

        /* A short pass is a poor one, and must count for so little that it does no harm. */
        const double weight = pow((double)schedule.count, 4);
        total_weight += weight;
        if (pass > 0)
            pel_vec_combine(x, 1 - weight / total_weight, x, weight / total_weight, estimate);
        pel_run_release(p->run, mark);
    }
}

/* The posterior mean is one call away. Below the prior's range, its correction fades as tau^2 (Tweedie's
 * formula). */
void pel_denoise_once(pel_vec x, pel_posterior *p, __attribute__((unused)) const pel_sampling *settings)
{
    const double sigma = p->solver.sigma, tau = within_range(sigma, p->prior);
    const double share = sigma < tau ? pow(sigma / tau, 2) : 1;
    pel_hint hint = p->hint;
    hint.traits.last = 1;
    p->planned_calls++;
    pel_denoise_with(p, x, p->solver.y, tau, (pel_request){.hint = &hint});
    pel_vec_combine(x, share, x, 1 - share, p->solver.y);
}
